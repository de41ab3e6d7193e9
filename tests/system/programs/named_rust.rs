// SPDX-License-Identifier: GPL-2.0
// One thread waits in deposit() for a Rust mutex, which only the futex engine sees.
use std::sync::Mutex;
use std::{thread, time::Duration};

static LEDGER: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn deposit() {
    *LEDGER.lock().unwrap() += 1;
}

fn main() {
    let held = LEDGER.lock().unwrap();
    let teller = thread::spawn(deposit);

    thread::sleep(Duration::from_millis(300));
    drop(held);
    teller.join().unwrap();
}
