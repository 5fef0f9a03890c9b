#![allow(non_snake_case)]

#[inline(never)]
fn churn(seed: u64) -> u64 {
    (0..1_000_000).fold(seed, |sum, i| sum.wrapping_mul(31) ^ i)
}

#[inline(never)]
fn plantedCaller() -> u64 {
    (0..200).fold(1, |sum, round| churn(sum) ^ round)
}

fn main() {
    println!("{}", plantedCaller());
}
