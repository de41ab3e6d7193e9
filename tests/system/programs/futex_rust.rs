// SPDX-License-Identifier: GPL-2.0
// Threads wait for a Mutex and a RwLock, while others idle in every way that std offers.
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{mpsc, Arc, Barrier, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static LEDGER: Mutex<u32> = Mutex::new(0);
static PRICES: RwLock<u32> = RwLock::new(0);
static QUEUE: Mutex<bool> = Mutex::new(false);
static NOT_EMPTY: Condvar = Condvar::new();
static DONE: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn deposit() -> u128 {
    let asked = Instant::now();
    let mut ledger = LEDGER.lock().unwrap();
    *ledger += 1;
    asked.elapsed().as_nanos()
}

#[inline(never)]
fn quote() -> u32 {
    *PRICES.read().unwrap()
}

#[inline(never)]
fn reprice() {
    *PRICES.write().unwrap() += 1;
}

#[inline(never)]
fn idle_on_condvar() {
    let mut ready = QUEUE.lock().unwrap();
    while !*ready {
        ready = NOT_EMPTY.wait(ready).unwrap();
    }
}

#[inline(never)]
fn idle_parked() {
    while !DONE.load(SeqCst) {
        thread::park();
    }
}

fn all_others_sleep() -> bool {
    let states = std::fs::read_dir("/proc/self/task").unwrap().map(|task| {
        std::fs::read_to_string(task.unwrap().path().join("stat")).unwrap()
    });
    states.filter(|stat| !stat.contains(") S ")).count() == 1
}

#[inline(never)]
fn audit() -> (thread::JoinHandle<u128>, thread::JoinHandle<u32>, thread::JoinHandle<()>) {
    let _ledger = LEDGER.lock().unwrap();
    let _prices = PRICES.write().unwrap();
    let waiters = (thread::spawn(deposit), thread::spawn(quote), thread::spawn(reprice));
    while !all_others_sleep() {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(100));
    waiters
}

fn main() {
    // A Condvar sleeps on its count of notifications, and 2 is what a Mutex sleeps on.
    NOT_EMPTY.notify_all();
    NOT_EMPTY.notify_all();

    let (sender, receiver) = mpsc::channel();
    let barrier = Arc::new(Barrier::new(2));
    let other_side = barrier.clone();
    let idlers = [
        thread::spawn(idle_parked),
        thread::spawn(idle_on_condvar),
        thread::spawn(move || receiver.recv().unwrap()),
        thread::spawn(move || drop(other_side.wait())),
    ];
    let (depositor, quoter, repricer) = audit();

    println!("wait_ns={}", depositor.join().unwrap());
    quoter.join().unwrap();
    repricer.join().unwrap();
    DONE.store(true, SeqCst);
    idlers[0].thread().unpark();
    *QUEUE.lock().unwrap() = true;
    NOT_EMPTY.notify_all();
    sender.send(()).unwrap();
    barrier.wait();
    for idler in idlers {
        idler.join().unwrap();
    }
}
