//! A function's link to its host, which is either a batch's log or any other [`Host`].

use std::borrow::Cow;

use crate::batch::log::Log;
use crate::host::{BroadcastHost, Destination, Encode, Host, MetricKind};
use crate::{Domain, IntoRecord, Origin, Result, Timestamp};

/// A host, as functions hold it. A call in WebAssembly costs more than most of a batch's methods do, so a batch is
/// known by its type, and they can be inlined.
pub enum Link<'a> {
    Batch(&'a mut Log),
    Other(&'a mut dyn Host),
}

/// Methods that pass on to whichever host it is.
macro_rules! pass_on {
    ($(fn $method:ident($link:ident: $receiver:ty $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)+) => {$(
        #[inline(always)]
        fn $method($link: $receiver $(, $argument: $type)*) $(-> $result)? {
            match $link {
                Link::Batch(log) => log.$method($($argument),*),
                Link::Other(host) => host.$method($($argument),*),
            }
        }
    )+};
}

impl Host for Link<'_> {
    pass_on! {
        fn timestamp(self: &Self) -> Option<Timestamp>;
        fn watermark(self: &Self) -> Option<Timestamp>;
        fn now(self: &Self) -> Timestamp;
        fn origin(self: &Self) -> Option<Origin>;
        fn get(self: &Self, name: &[u8]) -> Option<Cow<'_, [u8]>>;
        fn put(self: &mut Self, name: &[u8], value: Encode) -> Result;
        fn delete(self: &mut Self, name: &[u8]);
        fn clear(self: &mut Self);
        fn scan(self: &Self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)>;
        fn state_version(self: &Self) -> u32;
        fn register_timer(self: &mut Self, domain: Domain, time: Timestamp);
        fn delete_timer(self: &mut Self, domain: Domain, time: Timestamp);
        fn emit(self: &mut Self, destination: Destination, record: Encode) -> Result;
        fn emit_watermark(self: &mut Self, watermark: Timestamp);
        fn log(self: &mut Self, message: &str);
        fn metric(self: &mut Self, kind: MetricKind, name: &str, value: f64);
        fn broadcast(self: &Self) -> &dyn BroadcastHost;
    }
}

impl Link<'_> {
    #[inline(always)]
    pub fn emit_record(
        &mut self,
        destination: Destination,
        record: &(impl IntoRecord + ?Sized),
    ) -> Result {
        self.emit(destination, &|out| record.write_record(out))
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> Link<'_> {
        match self {
            Link::Batch(log) => Link::Batch(log),
            Link::Other(host) => Link::Other(*host),
        }
    }
}

/// What a function is handed that can reach its host.
pub trait HasHost {
    type Host: Host;

    fn host(&self) -> &Self::Host;
    fn host_mut(&mut self) -> &mut Self::Host;
}

/// For a type with a lifetime and a [`Link`] called `host`.
macro_rules! has_host {
    ($($context:ident),+) => {$(
        impl<'a> $crate::link::HasHost for $context<'a> {
            type Host = $crate::link::Link<'a>;

            #[inline(always)]
            fn host(&self) -> &Self::Host {
                &self.host
            }

            #[inline(always)]
            fn host_mut(&mut self) -> &mut Self::Host {
                &mut self.host
            }
        }
    )+};
}
pub(crate) use has_host;
