//! The smallest fix for each refusal.

use gputrace_record::{Membership, Refusal, setup};

pub const CONTAINER_FLAGS: &str = "--device /dev/dri --cap-add PERFMON";
pub const WSL: &str = "WSL shows the GPU through /dev/dxg, which has no i915 or xe driver and so \
                       no counters. Record on native Linux; launches alone work here.";

fn grant(setting: &str, value: u64) -> String {
    let sysctl = format!("`sudo sysctl {setting}={value}`");
    match (setup::in_container(), setup::in_user_namespace()) {
        (_, true) => format!(
            "Capabilities do not count inside a user namespace, as in a rootless container. On \
             the host, run {sysctl}."
        ),
        (true, _) => {
            format!("Start the container with `{CONTAINER_FLAGS}`; or on the host, run {sysctl}.")
        }
        _ => format!(
            "Run `sudo gputrace doctor --fix`, or {sysctl}; or record under sudo, where your \
             command still runs as you."
        ),
    }
}

pub fn of(refusal: &Refusal) -> String {
    let contained = setup::in_container();
    match refusal {
        Refusal::WrongDriver { .. } => "Bind it to i915 or xe. A GPU that is newer than the \
                                        kernel needs a newer kernel; `dmesg` says so."
            .into(),
        Refusal::NodeMissing { .. } if contained => format!(
            "The container was started without it. On the host, start it with `{CONTAINER_FLAGS}`."
        ),
        Refusal::NodeMissing { .. } => {
            "Check that udev or devtmpfs fills /dev/dri, and that no sandbox hides it.".into()
        }
        Refusal::NodeAccess { membership: Membership::Irrelevant, .. } if contained => {
            format!(
                "Mounting the node is not enough. On the host, start the container with \
                 `{CONTAINER_FLAGS}`."
            )
        }
        Refusal::NodeAccess { membership: Membership::Irrelevant, node, .. } => {
            format!("See `ls -l {}`; it is usually mode 660 in the group render.", node.display())
        }
        Refusal::NodeAccess { gid, .. } if contained => format!(
            "On the host, start the container with `--group-add {gid}` as well as \
             `{CONTAINER_FLAGS}`."
        ),
        Refusal::NodeAccess { membership: Membership::NotLoggedIn, group, .. } => {
            format!("Log out and in again, or run `newgrp {group}` in this shell.")
        }
        Refusal::NodeAccess { group, .. } => {
            format!("Run `sudo usermod -aG {group} $USER`, then log in again.")
        }
        Refusal::Paranoid { setting } => grant(setting, 0),
        Refusal::RateLimit { wanted_hz, limit_hz } => {
            format!(
                "Use a --period of {}us or more, or raise the limit. {}",
                1_500_000 / limit_hz.max(&1) + 1,
                grant(setup::RATE_SETTING, *wanted_hz)
            )
        }
        Refusal::Denied => "Look for a denial in the audit log or `dmesg`.".into(),
        Refusal::Busy { .. } if contained => "A GPU has one stream for the host and all its \
                                              containers. End the profiler that has it."
            .into(),
        Refusal::Busy { .. } => {
            "A GPU has one stream for the whole machine. End that program, or wait for it.".into()
        }
        Refusal::VirtualFunction => "Record on the physical function, on the host.".into(),
        Refusal::NoOa { .. } => "Counters need Haswell or newer. Arc and Meteor Lake need a \
                                 kernel newer than 6.1, and xe needs GuC submission."
            .into(),
        Refusal::OldKernel { .. } => {
            "Use a newer kernel: 4.17 or later for i915, and 6.11 or later for xe.".into()
        }
        Refusal::Hardware(_) => "A newer gputrace may know this GPU.".into(),
        Refusal::RegistersRejected { .. } => {
            "Newer sets need newer kernels. Try another --metric-set, or a newer kernel.".into()
        }
        Refusal::NoMediaUnit { .. } => "Media sets need Meteor Lake or newer and a recent kernel. \
                                        Choose another --metric-set."
            .into(),
        Refusal::PeriodTooLong { .. } => "Use a shorter --period.".into(),
        Refusal::Gone | Refusal::Wedged | Refusal::EndlessErrors => {
            "See `dmesg`. The GPU may need its driver reloaded, or a reboot.".into()
        }
        Refusal::Call { .. } => "The kernel logs its reason with drm.debug=0x2. Please report \
                                 this with the output of `gputrace doctor`."
            .into(),
    }
}
