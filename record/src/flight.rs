//! Keeps recent frames in memory, and writes any stretch of them as a whole trace.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use gputrace_trace::{EventGatherer, FrameKind, Header, Loss, Sealed, Summary, TimeRange, Writer};

/// The flight recorder's memory. Frames stay compressed.
pub struct FlightRing {
    header: Header,
    frames: VecDeque<Sealed>,
}

impl FlightRing {
    /// An empty ring for a recording with this header.
    pub fn new(header: Header) -> Self {
        Self { header, frames: VecDeque::new() }
    }

    /// Keeps a frame.
    pub fn push(&mut self, frame: Sealed) {
        self.frames.push_back(frame);
    }

    /// Forgets the frames that end before `ns`.
    pub fn expire(&mut self, ns: u64) {
        self.frames.retain(|frame| frame.entry().time.end >= ns);
    }

    /// Writes a finished trace of what lies in `window`.
    pub fn save(&self, window: TimeRange, out: impl Write) -> io::Result<Summary> {
        let mut writer = Writer::new(out, &self.header)?;
        let mut events = EventGatherer::default();
        let mut started = vec![false; self.header.streams.len()];
        for frame in self.frames.iter().filter(|frame| frame.entry().time.touches(window)) {
            if frame.entry().kind == FrameKind::REPORTS {
                let stream = frame.entry().stream as usize;
                let (sampling, first) = (&self.header.streams[stream], !started[stream]);
                if !first && window.covers(frame.entry().time) {
                    writer.append(frame)?;
                } else if let Some(mut chunk) = frame
                    .to_reports(sampling)
                    .map_err(io::Error::other)?
                    .clip(&sampling.layout, window)
                {
                    chunk.info.continues &= !first;
                    started[stream] = true;
                    writer.append(&Sealed::reports(&chunk, &sampling.layout)?)?;
                }
                continue;
            }
            let chunk = frame.to_events().map_err(io::Error::other)?;
            let sites: Vec<_> = chunk.sites.into_iter().map(Arc::new).collect();
            for span in chunk.spans.into_iter().filter(|span| span.time().touches(window)) {
                events.push(&sites[span.site as usize], span);
            }
            for loss in chunk.losses.into_iter().filter(|loss| loss.time.touches(window)) {
                events.push_loss(Loss { time: loss.time.within(window), ..loss });
            }
            writer.append_events(&mut events)?;
        }
        events.close();
        writer.append_events(&mut events)?;
        let summary = writer.summary().clone();
        writer.finish().map(|_| summary)
    }
}
