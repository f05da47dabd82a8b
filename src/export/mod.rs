//! Takes an environment elsewhere: as an OCI image, to Nix, as a bundle, or as a list of its parts.

pub mod bundle;
mod contents;
pub mod image;
mod layer;
pub mod nix;
pub mod registry;
pub mod sbom;
