//! What people type without reading the manual.

use crate::support::Home;

fn project() -> Home {
    let home = Home::new();
    home.fake_profile("envforge", "1.20.0");
    home.write("profiles/mine.toml", "extends = \"../envforge.toml\"\n");
    home
}

#[test]
fn run_needs_no_separator_where_that_is_not_ambiguous() {
    let home = project();
    for line in [
        "run echo -n --json",
        "-q run --offline mine echo -n --json",
        "run envforge.toml --color never echo -n --json",
    ] {
        assert_eq!(home.envforge(line.split(' ')).ok().out, "--json");
    }
    home.envforge(["run", "mine"])
        .refuses(&["no command follows", "envforge shell mine"]);
    home.envforge(["run", "debain-sid", "ls"])
        .refuses(&["did you mean `debian-sid`"]);
    home.write("profiles/echo.toml", "");
    let ways = [
        "`envforge run -- echo 'a b'`",
        "`envforge run echo -- COMMAND`",
    ];
    home.envforge(["run", "echo", "a b"]).refuses(&ways);
}

#[test]
fn a_command_in_the_place_of_the_simulated_gpu_is_pointed_out() {
    let home = project();
    for line in [
        "run --simulate ./prog",
        "run --simulate ./prog -n word",
        "run mine --simulate ./prog",
    ] {
        home.envforge(line.split(' '))
            .refuses(&["takes a GPU's name", "`--simulate pvc ./prog`"]);
    }
    let own_option = home.envforge("run mine echo -n --simulate echo".split(' '));
    assert_eq!(own_option.ok().out, "--simulate echo");
}

#[test]
fn a_project_is_named_by_its_key_or_else_by_its_folder() {
    let home = project();
    let print_name = home.envforge(["run", "printenv", "ENVFORGE_PROFILE"]);
    let ran = print_name.ok().never_says("using envforge.toml");
    assert!(home.root().ends_with(&format!("/{}", ran.line())), "{ran}");
    let profile = home.read("envforge.toml");
    home.write("envforge.toml", format!("name = \"my-ci\"\n{profile}"));
    assert_eq!(print_name.ok().line(), "my-ci");
    home.envforge(["lock", "--check"]).ok();
    home.envforge(["list"]).ok().says(&["* my-ci"]);
    let child = home.envforge(["run", "mine", "printenv", "ENVFORGE_PROFILE"]);
    assert_eq!(child.ok().line(), "mine");
    home.write("envforge.toml", format!("name = \"\"\n{profile}"));
    print_name.refuses(&["`name` must be one line"]);
}

#[test]
fn a_mistyped_name_suggests_the_nearest() {
    let home = Home::real();
    for (line, nearest) in [
        ("shell lts-2530", "`lts-2350`"),
        ("smoke debian-sid --simulate pvv", "`pvc`"),
        ("smoke debian-sid --case lanch", "`launch`"),
        ("versions lodaer", "`loader`"),
        ("lock debian-sid --update --dry-run --only bsae", "`base`"),
    ] {
        home.envforge(line.split(' '))
            .refuses(&["did you mean", nearest]);
    }
}

#[test]
fn completions_offer_components_cases_and_gpus() {
    let home = Home::new();
    for (typed, offered) in [
        ("versions lo", "loader"),
        ("shell --with ada", "adapter="),
        ("smoke --case lau", "launch"),
        ("smoke --simulate pv", "pvc"),
        ("outdated lts-", "lts-2350"),
    ] {
        let in_bash = format!(
            "source <(envforge completions bash)
             COMP_WORDS=(envforge {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _envforge envforge ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        home.bash(&in_bash).ok().says(&[offered]);
        let in_fish = format!("envforge completions fish | source; complete -C 'envforge {typed}'");
        let fish = home.tool("fish", ["-c", &in_fish]);
        fish.env("HOME", home.root()).ok().says(&[offered]);
    }
}
