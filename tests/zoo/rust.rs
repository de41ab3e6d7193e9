// SPDX-License-Identifier: GPL-2.0
//! The stage of rounds.h for the locks of Rust's standard library and of parking_lot.
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{mpsc, Mutex, RwLock};
use std::time::{Duration, Instant};
use std::{env, thread};

const ROUNDS: u32 = 8;
static IS_CONTEST: AtomicBool = AtomicBool::new(false);
static ROUNDS_BEGUN: AtomicU32 = AtomicU32::new(0);
static ROUNDS_OVER: AtomicU32 = AtomicU32::new(0);

static THE_MUTEX: Mutex<()> = Mutex::new(());
static THE_RWLOCK: RwLock<()> = RwLock::new(());
static THE_PARKED: parking_lot::Mutex<()> = parking_lot::const_mutex(());

#[inline(never)]
fn keep_lock() {
    if IS_CONTEST.load(SeqCst) {
        ROUNDS_BEGUN.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_millis(25));
    }
}

macro_rules! sides {
    ($holder:ident, $holding:expr, $victim:ident, $wanting:expr) => {
        #[inline(never)]
        fn $holder() {
            let guard = $holding;
            keep_lock();
            drop(guard);
            black_box(());
        }
        #[inline(never)]
        fn $victim() -> Instant {
            let _guard = $wanting;
            Instant::now()
        }
    };
}

sides!(holder_mutex, THE_MUTEX.lock().unwrap(), victim_mutex, THE_MUTEX.lock().unwrap());
sides!(holder_rw, THE_RWLOCK.write().unwrap(), victim_rw, THE_RWLOCK.read().unwrap());
sides!(holder_parking_lot, THE_PARKED.lock(), victim_parking_lot, THE_PARKED.lock());

fn await_round(counter: &AtomicU32, round: u32) {
    while counter.load(SeqCst) != round {
        thread::sleep(Duration::from_micros(200));
    }
}

fn contest(holder: fn(), victim: fn() -> Instant) {
    let (jobs, queue) = mpsc::channel::<()>();
    let mut total = Duration::ZERO;

    IS_CONTEST.store(true, SeqCst);
    thread::scope(|scope| {
        scope.spawn(move || queue.recv());
        scope.spawn(|| {
            for round in 1..=ROUNDS {
                holder();
                await_round(&ROUNDS_OVER, round);
            }
        });
        for round in 1..=ROUNDS {
            await_round(&ROUNDS_BEGUN, round);
            let asked = Instant::now();
            total += victim() - asked;
            ROUNDS_OVER.store(round, SeqCst);
        }
        drop(jobs);
    });
    println!("waits={ROUNDS}\nwait_ns={}", total.as_nanos());
}

fn main() {
    let (holder, victim): (fn(), fn() -> Instant) = match env::args().nth(1).as_deref() {
        Some("mutex") => (holder_mutex, victim_mutex),
        Some("rw") => (holder_rw, victim_rw),
        _ => (holder_parking_lot, victim_parking_lot),
    };
    match env::args().nth(2).map(|text| text.parse::<u128>().unwrap()) {
        None => contest(holder, victim),
        Some(pairs) => {
            let began = Instant::now();
            (0..pairs).for_each(|_| holder());
            println!("pair_ps={}", 1000 * began.elapsed().as_nanos() / pairs);
        }
    }
}
