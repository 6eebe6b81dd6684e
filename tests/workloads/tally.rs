// Spends its time in a generic trait method, for a fixed amount of work.
mod shop {
    pub trait Count {
        fn count(&self, rounds: u64) -> u64;
    }

    pub struct Shelf<T>(pub Vec<T>);

    impl<T: Copy + Into<u64>> Count for Shelf<T> {
        #[inline(never)]
        fn count(&self, rounds: u64) -> u64 {
            (0..rounds).fold(0, |sum, _| {
                self.0.iter().fold(sum, |sum: u64, &item| sum.wrapping_mul(31) ^ item.into())
            })
        }
    }

    #[inline(never)]
    pub fn audit<C: Count>(counted: &C, rounds: u64) {
        println!("{}", counted.count(rounds));
    }
}

fn main() {
    let size = 1000 * std::env::args().count() as u32;
    shop::audit(&shop::Shelf((0..size).collect()), 200_000);
}
