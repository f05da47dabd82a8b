//! The test kernel, `data[i] += addend + i`, and the shape in which it is launched.

pub const NAME: &core::ffi::CStr = c"add";
pub const ITEMS: usize = 1024;
pub const GROUP: usize = 32;
pub const BYTES: usize = ITEMS * 4;

#[repr(align(4))]
struct Words<T: ?Sized>(T);

static CODE: &Words<[u8]> = &Words(*include_bytes!("kernel.spv"));

pub fn code() -> &'static [u8] {
    &CODE.0
}
