//! The server on real sockets, against our clients and against raw HTTP.

/// Makes a test for each listed adapter out of each function that takes an `Adapter`.
macro_rules! on {
    (all: $($names:tt)*) => { on!([tokio Tokio, blocking Blocking, tower Tower]: $($names)*); };
    // With tower, the connections are another HTTP server's.
    (our_sockets: $($names:tt)*) => { on!([tokio Tokio, blocking Blocking]: $($names)*); };
    ($adapters:tt: $($name:ident),* $(,)?) => { $(on!($name $adapters);)* };
    ($name:ident [$($test:ident $adapter:ident),*]) => {
        mod $name {$(
            #[test]
            fn $test() {
                super::$name(crate::support::Adapter::$adapter);
            }
        )*}
    };
}

mod access;
mod bounds;
mod extensions;
mod handlers;
mod http;
mod input;
mod limits;
mod pairs;
mod prompts;
mod readers;
mod resources;
mod schemas;
mod sessions;
mod shutdown;
mod stdio;
mod store;
mod support;
mod tls;
mod tools;
