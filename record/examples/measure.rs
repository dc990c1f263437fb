//! Reads this machine's GPU counters around a piece of work.

use std::time::Duration;

fn main() -> Result<(), gputrace_record::Error> {
    let meter = gputrace_record::Meter::open()?;
    // Launch your kernels here, and wait for them.
    let ((), reading) = meter.measure(|| std::thread::sleep(Duration::from_millis(200)))?;
    for (metric, value) in reading.iter() {
        println!("{metric} {value}");
    }
    Ok(())
}
