// SPDX-License-Identifier: GPL-2.0
// One thread waits in deposit() for a Rust mutex, which only the futex engine sees.
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Mutex;
use std::{thread, time::Duration};

static LEDGER: Mutex<u32> = Mutex::new(0);
static STARTED: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn deposit() {
    STARTED.store(true, Ordering::SeqCst);
    *LEDGER.lock().unwrap() += 1;
}

fn main() {
    let held = LEDGER.lock().unwrap();
    let teller = thread::spawn(deposit);

    while !STARTED.load(Ordering::SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(300));
    drop(held);
    teller.join().unwrap();
}
