//! Asks the processor to fetch memory that is about to be used. With many keys, waiting for memory is most of
//! what a record costs, and fetching a batch's worth at once hides most of that wait.

const LINE_BYTES: usize = 64;
const MOST_LINES: usize = 5;

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    let offsets = (0..size_of::<T>()).step_by(LINE_BYTES).take(MOST_LINES);
    // A larger value need not start on a line.
    let last = (size_of::<T>() > align_of::<T>()).then(|| size_of::<T>() - 1);
    offsets.chain(last).for_each(|offset| line(start.wrapping_add(offset)));
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "a plain load would keep the processor waiting for its result")]
#[inline(always)]
fn line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(target_arch = "aarch64")]
#[expect(unsafe_code, reason = "a plain load would keep the processor waiting for its result")]
#[inline(always)]
fn line(address: *const i8) {
    // SAFETY: a prefetch neither reads nor faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn line(_: *const i8) {}
