//! Calls a generic method 100 times, for 300 us each.
use std::time::{Duration, Instant};

struct Ledger<T>(T);

impl<T: Copy> Ledger<T> {
    #[inline(never)]
    fn settle(&self) -> T {
        let began = Instant::now();
        while began.elapsed() < Duration::from_micros(300) {}
        self.0
    }
}

fn main() {
    for number in 0..50u8 {
        println!("{} {}", Ledger(number).settle(), Ledger(f64::from(number)).settle());
    }
}
