//! Each kind of payload, there and back.

use criterion::{BenchmarkId, Criterion, Throughput};
use mcp_sansio::json;
use mcp_sansio::model::Content;
use mcp_sansio::router::Router;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::joined::connect;

const SIZES: [usize; 2] = [100_000, 1_000_000];

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
struct Payload<T> {
    value: T,
}

#[derive(Serialize, Deserialize, JsonSchema, PartialEq)]
struct Order {
    id: u64,
    city: String,
    is_late: bool,
}

pub(crate) fn all(criterion: &mut Criterion) {
    text(criterion, "prose", "Zürich's \"daily report\" lists 42 open orders.\nNothing else has changed. ");
    text(criterion, "escapes", "\"\\\n\u{1}");
    let order = |id| Order { id, city: format!("Town {id}"), is_late: id % 3 == 0 };
    structured(criterion, "objects", |size| Vec::from_iter((0..size as u64 / 48).map(order)));
    structured(criterion, "numbers", |size| {
        Vec::from_iter((0..size as u32 / 10).map(|n| f64::from(n) * 1.125))
    });
    image(criterion);
}

fn text(criterion: &mut Criterion, name: &str, piece: &str) {
    let echo = async |Payload::<String> { value }, _cx| Ok(value);
    let (host, client) = connect(Router::new("bench", "1").tool("echo", "", echo));
    let mut group = criterion.benchmark_group(name);
    for size in SIZES {
        let sent = Payload { value: piece.repeat(size / piece.len()) };
        group.throughput(Throughput::Bytes(size as u64)).bench_function(
            BenchmarkId::from_parameter(size),
            |it| {
                it.iter(|| {
                    assert!(host.run(client.call_tool("echo", &sent)).unwrap().text() == Some(&sent.value))
                });
            },
        );
    }
}

fn structured<T>(criterion: &mut Criterion, name: &str, make: impl Fn(usize) -> T)
where
    T: Serialize + DeserializeOwned + JsonSchema + PartialEq + Send + 'static,
{
    let (host, client) =
        connect(Router::new("bench", "1").tool("echo", "", async |all: Payload<T>, _cx| Ok(all)));
    let mut group = criterion.benchmark_group(name);
    for size in SIZES {
        let sent = Payload { value: make(size) };
        group.throughput(Throughput::Bytes(size as u64)).bench_function(
            BenchmarkId::from_parameter(size),
            |it| {
                it.iter(|| {
                    let result = host.run(client.call_tool("echo", &sent)).unwrap();
                    assert!(result.structured_content.unwrap().decode::<Payload<T>>().unwrap() == sent);
                });
            },
        );
    }
}

fn image(criterion: &mut Criterion) {
    let draw = async |Payload::<usize> { value }, _cx| Ok(Content::image(&vec![0xa7; value], "image/png"));
    let (host, client) = connect(Router::new("bench", "1").tool("draw", "", draw));
    let mut group = criterion.benchmark_group("image");
    for size in SIZES {
        group.throughput(Throughput::Bytes(size as u64)).bench_function(BenchmarkId::from_parameter(size), |it| {
            it.iter(|| {
                let result = host.run(client.call_tool("draw", json!({ "value": size }))).unwrap();
                assert!(matches!(&result.content[0], Content::Image(image) if image.bytes().unwrap().len() == size));
            });
        });
    }
}
