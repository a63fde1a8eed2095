//! Thirty-two bytes at a time, with the widest instructions that the processor turns out to have.

use crate::block::Block;

pub(crate) const WIDTH: usize = 32;

pub(crate) type Bytes = [u8; WIDTH];

/// Each result has a bit for each byte, the first of them lowest. The marks are those of a [`Block`].
pub(crate) trait Simd: Copy {
    fn same(self, one: &Bytes, other: &Bytes) -> u32;
    fn special_in_text(self, bytes: &Bytes) -> u32;
    fn non_digits(self, bytes: &Bytes) -> u32;
}

/// Work that is compiled once for each set of instructions. Its `run` must be `#[inline(always)]`.
pub(crate) trait Task {
    type Output;

    fn run(self, simd: impl Simd) -> Self::Output;
}

#[inline(always)]
pub(crate) fn run<T: Task>(task: T) -> T::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = x86::Avx2::detect() {
        return avx2.run(task);
    }
    task.run(Baseline)
}

/// Two blocks, which every processor can do.
#[derive(Clone, Copy)]
struct Baseline;

#[inline(always)]
fn halves(bytes: &Bytes) -> [Block; 2] {
    let blocks = bytes.as_chunks().0;
    [Block::of(&blocks[0]), Block::of(&blocks[1])]
}

#[inline(always)]
fn joined([low, high]: [u32; 2]) -> u32 {
    low | high << (WIDTH / 2)
}

impl Simd for Baseline {
    #[inline(always)]
    fn same(self, one: &Bytes, other: &Bytes) -> u32 {
        let ([a, b], [c, d]) = (halves(one), halves(other));
        joined([a.same_as(c), b.same_as(d)])
    }

    #[inline(always)]
    fn special_in_text(self, bytes: &Bytes) -> u32 {
        joined(halves(bytes).map(Block::special_in_text))
    }

    #[inline(always)]
    fn non_digits(self, bytes: &Bytes) -> u32 {
        joined(halves(bytes).map(Block::non_digits))
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "`wide` chooses its instructions when it is compiled")]
mod x86 {
    use std::arch::x86_64::{
        __m256i, _mm256_add_epi8, _mm256_cmpeq_epi8, _mm256_cmpgt_epi8, _mm256_movemask_epi8,
        _mm256_or_si256, _mm256_set1_epi8,
    };

    use super::{Bytes, Simd, Task};

    /// There is one only if the processor has AVX2 and BMI.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        #[inline(always)]
        pub fn detect() -> Option<Self> {
            let has_all = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2");
            has_all.then_some(Self(()))
        }

        #[inline(always)]
        pub fn run<T: Task>(self, task: T) -> T::Output {
            #[target_feature(enable = "avx2,bmi1,bmi2")]
            fn compiled<T: Task>(simd: Avx2, task: T) -> T::Output {
                task.run(simd)
            }
            // SAFETY: `detect` has found those features.
            unsafe { compiled(self, task) }
        }
    }

    #[inline(always)]
    fn vector(bytes: &Bytes) -> __m256i {
        // SAFETY: any 32 bytes are a vector.
        unsafe { std::mem::transmute(*bytes) }
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn same(self, one: &Bytes, other: &Bytes) -> u32 {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(vector(one), vector(other))) as u32 }
        }

        #[inline(always)]
        fn special_in_text(self, bytes: &Bytes) -> u32 {
            let bytes = vector(bytes);
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe {
                let quotes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'"' as i8));
                let backslashes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8));
                let low = _mm256_cmpgt_epi8(_mm256_set1_epi8(0x20), bytes);
                _mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(quotes, backslashes), low))
                    as u32
            }
        }

        #[inline(always)]
        fn non_digits(self, bytes: &Bytes) -> u32 {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe {
                let moved = _mm256_add_epi8(vector(bytes), _mm256_set1_epi8((0x80 - b'0') as i8));
                _mm256_movemask_epi8(_mm256_cmpgt_epi8(moved, _mm256_set1_epi8(i8::MIN + 9))) as u32
            }
        }
    }
}

#[test]
fn every_set_of_instructions_marks_each_byte_in_each_place() {
    #[derive(Clone, Copy)]
    struct Check;

    impl Task for Check {
        type Output = ();

        fn run(self, simd: impl Simd) {
            for (place, byte) in
                (0..WIDTH).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
            {
                let mut bytes = [b'5'; WIDTH];
                bytes[place] = byte;
                let mark = |is_marked: bool| u32::from(is_marked) << place;
                let is_special = matches!(byte, b'"' | b'\\' | ..0x20 | 0x80..);
                assert_eq!(!simd.same(&bytes, &[b'5'; WIDTH]), mark(byte != b'5'));
                assert_eq!(simd.special_in_text(&bytes), mark(is_special));
                assert_eq!(simd.non_digits(&bytes), mark(!byte.is_ascii_digit()));
            }
        }
    }
    Check.run(Baseline);
    run(Check);
}
