//! Intel's repositories, Ubuntu's archive and GitHub, as stand-ins on loopback.

use crate::support::loopback::{Answer, Loopback};
use crate::support::{Home, case};
use serde_json::json;

fn mirrors(server: &Loopback) -> String {
    format!("--mirror https://repositories.intel.com={0}/intel --mirror http://archive.ubuntu.com={0}", server.url)
}

#[test]
fn the_built_in_lts_2350_locks_enters_and_passes_smoke_on_stand_ins() {
    let home = Home::real();
    home.build("debian-sid --with adapter=2025.1.1");
    home.key("site", "never", "never");
    let packages = [
        ("libze-intel-gpu1", "intel-level-zero-gpu", "1.3.27642.38-803~22.04"),
        ("intel-opencl-icd", "intel-opencl-icd", "23.43.27642.38-803~22.04"),
        ("libigc2", "libigc1", "1.0.15468.20-803~22.04"),
        ("libigdfcl2", "libigdfcl1", "1.0.15468.20-803~22.04"),
        ("libigdgmm12", "libigdgmm12", "22.3.15-803~22.04"),
        ("libze1", "level-zero", "1.14.0-744~22.04"),
        ("libze-dev", "level-zero-dev", "1.14.0-744~22.04"),
        // Newer, and of another branch: it must not be taken.
        ("libze-dev", "intel-level-zero-gpu", "1.3.29138.7-1~22.04"),
    ];
    packages.iter().for_each(|(from, name, version)| {
        home.repack(&home.sid_package(from), "www/intel/gpu/ubuntu/pool/unified/l", name, version)
    });
    ["libc6", "libstdc++6", "libgcc-s1", "zlib1g", "libzstd1"]
        .iter()
        .for_each(|name| home.repack(&home.sid_package(name), "www/ubuntu/pool/main", name, "1"));
    home.index_apt("www/intel/gpu/ubuntu", "jammy/lts/2350", "unified", "site", "");
    ["jammy", "jammy-updates"].iter().for_each(|suite| home.index_apt("www/ubuntu", suite, "main", "site", ""));
    let server = Loopback::folder(home.at("www"));
    let envforge = |words: &str| {
        home.sh(&format!(
            "ENVFORGE_HOME=$HERE/own envforge {} --trust-key site.asc --find $SHARED/store/downloads {words}",
            mirrors(&server)
        ))
    };
    envforge("lock lts-2350").ok().says(&["driver 23.43.27642.38, igc 1.0.15468.20, gmmlib 22.3.15, loader 1.14.0"]);
    assert!(
        home.read("own/locks/lts-2350.lock").contains("https://repositories.intel.com/gpu/ubuntu")
            && !home.read("own/locks/lts-2350.lock").contains("127.0.0.1")
    );
    envforge("shell lts-2350 <<< 'pkg-config --modversion level-zero'").ok().says(&["1.14.0", "(lts-2350) "]);
    let report = envforge("smoke lts-2350 --json").ok().json();
    assert!(case(&report, "launch", "v1").0 == "pass" && report["simulated_gpu"] == "pvc");
}

#[test]
fn the_newer_streams_lock_and_build_from_their_own_suites_and_package_names() {
    let home = Home::new();
    home.driver_set("all", "25.18.033578", "2.11.29")
        .loader("all", "1.24.0")
        .write("all/include/level_zero/ze_api.h", "")
        .key("site", "never", "never");
    let packages = [
        ("libze-intel-gpu1", "25.18.33578.42", "libze_intel*"),
        ("libigc2", "2.11.29", "libigc.*"),
        ("libigdfcl2", "2.11.29", "libigdfcl*"),
        ("libigdgmm12", "22.7.2", "libigdgmm*"),
        ("libze1", "1.24.0.0", "libze_{loader,*layer}*"),
        ("libze-dev", "1.24.0.0", "include"),
        ("libc6", "2.39", "include"),
        ("libstdc++6", "14", "include"),
        ("libgcc-s1", "14", "include"),
    ];
    for (name, version, files) in packages {
        home.sh(&format!("mkdir -p {name}/usr; cp -a all/{files} {name}/usr")).ok();
        home.deb(name, &format!("www/ubuntu/pool/{name}.deb"), name, &format!("{version}-1146~24.04"), "xz");
    }
    home.sh("mkdir -p www/intel/gpu/ubuntu; cp -r www/ubuntu/pool www/intel/gpu/ubuntu").ok();
    home.index_apt("www/ubuntu", "noble", "main", "site", "");
    let server = Loopback::folder(home.at("www"));
    for (profile, suite) in [("lts-2523", "noble/lts/2523"), ("rolling", "noble")] {
        home.index_apt("www/intel/gpu/ubuntu", suite, "unified", "site", "");
        let built = home
            .sh(&format!("envforge build {profile} --with adapter=none --trust-key site.asc {}", mirrors(&server)))
            .ok();
        built.says(&["driver 25.18.33578.42, igc 2.11.29, gmmlib 22.7.2, loader 1.24.0.0, headers 1.24.0.0"]);
    }
}

/// A signed apt repository with one small loader, which `p.toml` names.
fn own_repository() -> (Home, Loopback) {
    let home = Home::new();
    let (fingerprint, server) = (home.key("site", "never", "never"), Loopback::folder(home.at("www")));
    home.loader("l/usr/lib", "1.20.0").deb("l", "www/pool/libze1_1.20.0-1_amd64.deb", "libze1", "1.20.0-1", "zstd");
    home.index_apt("www", "stable", "main", "site", "");
    let repository =
        format!("url = \"{}\"\nsuite = \"stable\"\nkey = \"site.asc\"\nfingerprints = [\"{fingerprint}\"]", server.url);
    home.write(
        "p.toml",
        format!("[loader]\nrepository = \"site\"\npackages = [\"libze1\"]\n[repositories.site]\n{repository}\n"),
    );
    (home, server)
}

#[test]
fn each_break_in_the_chain_from_key_to_package_has_its_own_error() {
    let (home, _server) = own_repository();
    let lock = |before: &str, options: &str| home.sh(&format!("{before}; envforge lock p.toml --update {options}"));
    let resign = |key, options| home.index_apt("www", "stable", "main", key, options);
    lock("true", "").ok();
    home.sh("printf X | dd of=$(echo www/pool/*.deb) bs=1 seek=200 conv=notrunc; envforge build p.toml")
        .refuses(&["differs from its pin"]);
    lock("echo >> www/dists/stable/main/binary-amd64/Packages.gz", "")
        .refuses(&["differs from the hash in the signed index"]);
    lock("sed -i s/^Date/Fate/ www/dists/stable/InRelease", "").refuses(&["changed after it was signed"]);
    lock("rm www/dists/stable/InRelease", "").refuses(&["InRelease", "404"]);
    home.sh("rm www/pool/*").ok();
    home.deb("l", "www/pool/libze1_1.21.0-1_amd64.deb", "libze1", "1.21.0-1", "gzip");
    resign("site", "");
    home.sh("envforge build p.toml").refuses(&["no longer offered", "offered now: 1.21.0-1"]);
    assert!(home.read("p.lock").contains("1.20.0-1"));
    resign("site", "-o APT::FTPArchive::Release::ValidTime=-100");
    lock("true", "").refuses(&["it expired at", "--allow-expired"]);
    lock("true", "--allow-expired").ok().says(&["1.20.0", "1.21.0"]);
    let stranger = home.key("stranger", "never", "never");
    resign("stranger", "");
    lock("true", "").refuses(&["signed by no trusted key", "--trust-key"]);
    lock("cp site.asc kept.asc; cp stranger.asc site.asc", "").refuses(&["matches no pinned fingerprint", &stranger]);
    lock("cp kept.asc site.asc", "--trust-key stranger.asc").ok();
    for (name, lifetimes, says) in [("old", ["1y", "never"], "the key "), ("oldsub", ["never", "1y"], "the subkey ")] {
        home.key(name, lifetimes[0], lifetimes[1]);
        resign(name, "");
        lock("true", &format!("--trust-key {name}.asc")).refuses(&[says, "expired at 202"]);
    }
    resign("site", "");
    home.gpg("printf 'key 1\\nrevkey\\ny\\n0\\n\\ny\\nsave\\n' | g --command-fd 0 --edit-key $(print site) 2>&1; g --armor --export site@ > site.asc");
    lock("true", "").refuses(&["the subkey ", "is revoked"]);
    home.gpg("sed s/^:-/-/ gpg/openpgp-revocs.d/$(print site).rev | g --import; g --armor --export site@ > site.asc");
    lock("true", "").refuses(&["the key ", "is revoked"]);
    home.assert_clean();
}

#[test]
fn a_built_in_rpm_profile_builds_from_a_signed_rpm_repository() {
    let (home, folder) = (Home::new(), "www/intel/gpu/rhel/9.4/lts/2350/unified");
    home.driver_set("all", "23.43.027642", "1.0.15468")
        .loader("level-zero/usr/lib64", "1.14.0")
        .key("site", "never", "never");
    home.rpm("level-zero", folder, "level-zero", "1.14.0");
    for (name, version, library) in [
        ("any-name", "1.3.27642.38", "libze_intel_gpu"),
        ("intel-igc-core", "1.0.15468.20", "libigc"),
        ("intel-igc-opencl", "1.0.15468.20", "libigdfcl"),
        ("intel-gmmlib", "22.3.15", "libigdgmm"),
    ] {
        home.sh(&format!("mkdir -p {name}/usr/lib64; cp -a all/{library}.* {name}/usr/lib64")).ok();
        home.rpm(name, folder, name, version);
    }
    home.gpg(&format!("createrepo_c -q {folder}; g --armor --detach-sign {folder}/repodata/repomd.xml"));
    let server = Loopback::folder(home.at("www"));
    home.write("p.toml", "extends = \"lts-2350-rhel-9.4\"\nadapter = \"none\"\n");
    let envforge = |words: &str| home.sh(&format!("envforge {} --trust-key site.asc {words}", mirrors(&server)));
    envforge("doctor p.toml").ok().says(&["libze_intel_gpu.so.1 23.43.27642", "libigc.so.1 1.0.15468"]);
    home.sh(&format!("echo >> {folder}/repodata/repomd.xml")).ok();
    envforge("lock p.toml --update").refuses(&["changed after it was signed"]);
}

#[test]
fn any_github_tag_is_locked_through_the_api_and_can_be_added_to_the_catalog() {
    let home = Home::new();
    home.driver_set("all", "27.01.040000", "2.50.1").loader("loader/usr/lib", "1.40.0");
    let asset = |repository: &str, tag: &str, name: &str, pattern: &str, digest: bool| {
        home.sh(&format!("rm -rf t; mkdir -p t/usr/local/lib; cp -a {pattern} t/usr/local/lib")).ok();
        let path = format!("{repository}/releases/download/{tag}/{name}_amd64.deb");
        home.deb("t", &format!("www/{path}"), "package", "1", "xz");
        let digest = digest.then(|| format!("sha256:{}", home.sha256(&format!("www/{path}"))));
        json!({ "name": format!("{name}_amd64.deb"), "digest": digest, "browser_download_url": format!("https://github.com/{}", path.replace('+', "%2B")) })
    };
    let (runtime, igc, zero) = ("intel/compute-runtime", "intel/intel-graphics-compiler", "oneapi-src/level-zero");
    let driver = json!({ "tag_name": "27.01.40000.3", "body": format!("wget https://github.com/{igc}/releases/download/v2.50.1/x.deb"), "assets": [
        asset(runtime, "27.01.40000.3", "libze-intel-gpu1_27.01.40000.3-0", "all/libze_intel*", true),
        asset(runtime, "27.01.40000.3", "libigdgmm12_22.11.0", "all/libigdgmm*", false),
    ] });
    let compiler = json!({ "tag_name": "v2.50.1", "assets": [asset(igc, "v2.50.1", "intel-igc-core-2_2.50.1+777", "all/libigc* all/libigdfcl*", true)] });
    let loader = json!({ "tag_name": "v1.40.0", "assets": [asset(zero, "v1.40.0", "libze1_1.40.0+u24.04", "all/libigc*", true), asset(zero, "v1.40.0", "libze1_1.40.0+u22.04", "loader/usr/lib/*", true)] });
    let files = Loopback::folder(home.at("www"));
    let api = Loopback::serve(move |request| match request.path.trim_start_matches("/repos/") {
        _ if !request.headers.contains("authorization: bearer token-word") => {
            Answer::status(403, &["x-ratelimit-remaining: 0", "x-ratelimit-reset: 1800000000"])
        }
        "intel/compute-runtime/releases?per_page=100" => Answer {
            body: br#"[{"tag_name": "27.05.1.1"}]"#.into(),
            ..Answer::status(200, &["Link: <https://api.github.com/repos/page-2>; rel=\"next\""])
        },
        "page-2" => Answer::of(json!([driver]).to_string()),
        "intel/intel-graphics-compiler/releases/tags/v2.50.1" => Answer::of(compiler.to_string()),
        "oneapi-src/level-zero/releases/tags/v1.40.0" => Answer::of(loader.to_string()),
        _ => Answer::status(404, &[]),
    });
    let envforge = |token: &str, words: &str| {
        home.sh(&format!(
            "GITHUB_TOKEN={token} envforge --mirror https://api.github.com={} --mirror https://github.com={} {words}",
            api.url, files.url
        ))
    };
    home.write("p.toml", "driver = \"github:27.01\"\nloader = \"github:v1.40.0\"\n");
    envforge("", "lock p.toml").refuses(&["rate limit", "2027-01-15", "GITHUB_TOKEN"]);
    envforge("token-word", "build p.toml")
        .ok()
        .says(&["driver 27.01.40000.3, igc 2.50.1, gmmlib 22.11.0, loader 1.40.0", "no digest of libigdgmm12"]);
    assert!(
        files.requests().iter().all(|request| !request.headers.contains("token-word"))
            && !home.read("p.lock").contains("token-word")
    );
    envforge("token-word", "lock p.toml --with driver=github:27.09")
        .refuses(&["no release 27.09", "27.01.40000.3, 27.05.1.1"]);
    home.sh("mkdir driver-pins; cp $CHECKOUT/driver-pins/github.toml driver-pins").ok();
    envforge("token-word", "pin driver 27.01 --base ubuntu-26.04").ok();
    assert!(home.read("driver-pins/github.toml").contains("intel-igc-core-2_2.50.1"));
    envforge("token-word", "pin driver 27.01").refuses(&["already"]);
}
