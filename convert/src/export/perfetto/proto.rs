//! The part of Perfetto's schema that we write. Repeated scalars are not packed, because the
//! trace processor silently misreads packed ones.

/// Each row is a field's name, its prost attributes and its type.
macro_rules! messages {
    ($($name:ident { $($field:ident ($($attribute:tt)*) $kind:ty,)* })*) => {
        $(
            #[derive(Clone, PartialEq, prost::Message)]
            pub struct $name {
                $(#[prost($($attribute)*)] pub $field: $kind,)*
            }
        )*
    };
}

messages! {
    TracePacket {
        clock_snapshot (message, optional, tag = "6") Option<ClockSnapshot>,
        timestamp (uint64, optional, tag = "8") Option<u64>,
        sequence_id (uint32, tag = "10") u32,
        track_event (message, optional, tag = "11") Option<TrackEvent>,
        interned_data (message, optional, tag = "12") Option<InternedData>,
        sequence_flags (uint32, tag = "13") u32,
        counter_event (message, optional, tag = "52") Option<GpuCounterEvent>,
        stage_event (message, optional, tag = "53") Option<GpuRenderStageEvent>,
        track_descriptor (message, optional, tag = "60") Option<TrackDescriptor>,
        gpu_info (message, optional, tag = "128") Option<GpuInfo>,
    }
    ClockSnapshot {
        clocks (message, repeated, tag = "1") Vec<Clock>,
    }
    Clock {
        id (uint32, tag = "1") u32,
        timestamp (uint64, required, tag = "2") u64,
    }
    GpuInfo {
        gpus (message, repeated, tag = "1") Vec<Gpu>,
    }
    Gpu {
        name (string, tag = "1") String,
    }
    GpuCounterEvent {
        descriptor (message, optional, tag = "1") Option<GpuCounterDescriptor>,
        gpu_id (uint32, required, tag = "3") u32,
    }
    GpuCounterDescriptor {
        specs (message, repeated, tag = "1") Vec<GpuCounterSpec>,
        groups (message, repeated, tag = "6") Vec<GpuCounterGroup>,
    }
    GpuCounterSpec {
        id (uint32, tag = "1") u32,
        name (string, tag = "2") String,
        description (string, tag = "3") String,
        numerator_units (uint32, repeated, packed = "false", tag = "7") Vec<u32>,
        denominator_units (uint32, repeated, packed = "false", tag = "8") Vec<u32>,
    }
    GpuCounterGroup {
        id (uint32, tag = "1") u32,
        name (string, tag = "2") String,
        counter_ids (uint32, repeated, packed = "false", tag = "4") Vec<u32>,
    }
    GpuRenderStageEvent {
        event_id (uint64, tag = "1") u64,
        duration (uint64, required, tag = "2") u64,
        context (uint64, tag = "5") u64,
        extra_data (message, repeated, tag = "6") Vec<ExtraData>,
        gpu_id (uint32, required, tag = "11") u32,
        queue_iid (uint64, tag = "13") u64,
        stage_iid (uint64, tag = "14") u64,
    }
    ExtraData {
        name (string, tag = "1") String,
        value (string, tag = "2") String,
    }
    InternedData {
        contexts (message, repeated, tag = "23") Vec<GraphicsContext>,
        specifications (message, repeated, tag = "24") Vec<GpuSpecification>,
    }
    GraphicsContext {
        iid (uint64, tag = "1") u64,
        pid (uint32, tag = "2") u32,
    }
    GpuSpecification {
        iid (uint64, tag = "1") u64,
        name (string, tag = "2") String,
        description (string, tag = "3") String,
        category (uint32, tag = "4") u32,
    }
    TrackDescriptor {
        uuid (uint64, tag = "1") u64,
        name (string, tag = "2") String,
        process (message, optional, tag = "3") Option<Process>,
        thread (message, optional, tag = "4") Option<Thread>,
        parent_uuid (uint64, tag = "5") u64,
    }
    Process {
        pid (uint32, tag = "1") u32,
        name (string, tag = "6") String,
    }
    Thread {
        pid (uint32, tag = "1") u32,
        tid (uint32, tag = "2") u32,
    }
    TrackEvent {
        kind (uint32, tag = "9") u32,
        track_uuid (uint64, tag = "11") u64,
        name (string, tag = "23") String,
        gpu_correlation (message, optional, tag = "3000") Option<GpuCorrelation>,
    }
    GpuCorrelation {
        submission_event_ids (uint64, repeated, packed = "false", tag = "1") Vec<u64>,
    }
}

/// Large, so that it is no other producer's when traces are concatenated.
pub const SEQUENCE: u32 = 0x6770;

impl TracePacket {
    /// Appends it as one `Trace.packet`.
    pub fn put(mut self, out: &mut Vec<u8>) {
        self.sequence_id = SEQUENCE;
        prost::encoding::message::encode(1, &self, out);
    }
}
