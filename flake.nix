{
  description = "Pinned, proven Level Zero environments for Intel GPUs";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      system = "x86_64-linux";
      pkgs = nixpkgs.legacyPackages.${system};
      cargo = (builtins.fromTOML (builtins.readFile ./Cargo.toml)).package;
      envforge = pkgs.rustPlatform.buildRustPackage {
        pname = cargo.name;
        inherit (cargo) version;
        src = self;
        cargoLock.lockFile = ./Cargo.lock;
        # The tests fetch real packages, and Nix's sandbox has no network.
        doCheck = false;
        # The embedded probe must name the usual /lib64 interpreter and no store path: it runs in images too.
        NIX_DONT_SET_RPATH_x86_64_unknown_linux_gnu = "1";
        nativeBuildInputs = [ pkgs.installShellFiles ];
        postInstall = ''
          $out/bin/envforge man -o man
          installManPage man/*.1
          for shell in bash zsh fish; do
            installShellCompletion --cmd envforge --$shell <($out/bin/envforge completions $shell)
          done
        '';
        meta = { inherit (cargo) description; mainProgram = cargo.name; };
      };
    in {
      packages.${system}.default = envforge;
      devShells.${system}.default = pkgs.mkShell {
        inputsFrom = [ envforge ];
        packages = [ pkgs.clippy pkgs.rustfmt pkgs.micromamba ];
      };
    };
}
