// words SECONDS: a thread counts and sorts words.
use std::collections::HashMap;
use std::time::Instant;

#[inline(never)]
fn count_words(round: usize) -> usize {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for number in 0..2000 {
        *counts.entry(format!("word{}", (number * round) % 500)).or_default() += 1;
    }
    let mut words: Vec<_> = counts.into_iter().collect();
    words.sort();
    words.len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let worker = std::thread::spawn(move || {
        let start = Instant::now();
        (1..).take_while(|_| start.elapsed().as_secs_f64() < seconds).map(count_words).sum::<usize>()
    });
    assert!(worker.join().unwrap() > 0);
}
