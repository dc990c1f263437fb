//! Opens a trace, and goes through its kernels and samples.

use gputrace_query::{Error, Filter, Metrics, Samples, Session, Timeline};

fn main() -> Result<(), Error> {
    let (session, all) = (Session::open(std::env::args().skip(1))?, Filter::default());
    let metrics = Metrics::named(&session, &["EuActive"])?;
    for kernel in Timeline::load(&session, &all)?.kernels()? {
        println!("{} {} {:?}", kernel.name, kernel.times.count, kernel.figures(&metrics).values[0]);
    }
    for sample in Samples::new(&session, &all, &metrics)?.iter() {
        let (time, values) = sample?;
        println!("{} {:?}", time.start, values[0]);
    }
    Ok(())
}
