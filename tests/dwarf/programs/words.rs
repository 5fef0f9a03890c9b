use std::collections::BTreeMap;

fn main() {
    let mut counts = BTreeMap::new();
    for word in std::env::args() {
        *counts.entry(word).or_insert(0u32) += 1;
    }
    println!("{}", counts.values().map(|count| count * count).sum::<u32>());
}
