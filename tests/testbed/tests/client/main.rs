//! The client on real sockets, against scripted servers on loopback.

/// Makes a test for each adapter out of each function that takes an `Adapter`.
macro_rules! on_both_adapters {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn tokio() {
                super::$name(crate::support::Adapter::Tokio);
            }

            #[test]
            fn blocking() {
                super::$name(crate::support::Adapter::Blocking);
            }
        }
    )*};
}

mod closing;
mod features;
mod http;
mod options;
mod pool;
mod proxy;
mod requests;
mod sharing;
#[cfg(unix)]
mod stdio;
mod support;
mod tls;
