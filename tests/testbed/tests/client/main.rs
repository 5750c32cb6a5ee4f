//! The client on real sockets, against scripted servers on loopback.

/// Makes a test for each adapter out of each function that takes an `Adapter`.
macro_rules! on_both_adapters {
    (and_tower: $($name:ident),* $(,)?) => {
        $(on_both_adapters!($name [tokio Tokio, blocking Blocking, tower Tower]);)*
    };
    ($($name:ident),* $(,)?) => { $(on_both_adapters!($name [tokio Tokio, blocking Blocking]);)* };
    ($name:ident [$($test:ident $adapter:ident),*]) => {
        mod $name {$(
            #[test]
            fn $test() {
                super::$name(crate::support::Adapter::$adapter);
            }
        )*}
    };
}

mod closing;
mod features;
mod http;
mod limits;
mod options;
mod pool;
mod proxy;
mod requests;
mod sharing;
#[cfg(unix)]
mod stdio;
mod support;
mod tls;
