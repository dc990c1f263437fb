/// Why a query has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] gputrace_trace::Error),
    #[error(transparent)]
    Hardware(#[from] gputrace_hardware::Error),
    #[error("no kernel matches {name:?}; {}", suggest(near, "the trace has no launches"))]
    UnknownKernel { name: String, near: Vec<String> },
    #[error("no metric is called {name:?}; {}", suggest(near, "the trace has no counters"))]
    UnknownMetric { name: String, near: Vec<String> },
}

fn suggest(near: &[String], otherwise: &str) -> String {
    if near.is_empty() { otherwise.into() } else { format!("the nearest are: {}", near.join(", ")) }
}
