//! `name=value` and JSON, as they reach a tool.

use std::fs::{self, File};

use mcp_sansio_blocking::{Json, Object};

use crate::canned::serve;
use crate::support::{command, directory, finish, run};

fn server() -> String {
    serve(
        r##""result":{"params":PARAMS,"tools":[{"name":"open","inputSchema":{"properties":{"a":{}}}},
        {"name":"t","inputSchema":{"additionalProperties":false,
        "$defs":{"n":{"type":"integer"},"s":{"type":"string"},"loop":{"$ref":"#/$defs/loop"}},"properties":{
        "id":{"type":"string"},"n":{"type":"integer"},"x":{"type":"number"},"on":{"type":"boolean"},
        "ids":{"type":"array","items":{"$ref":"#/$defs/s"}},"ns":{"type":["array","null"],"items":{"type":"integer"}},
        "map":{"type":"object"},"maybe":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"null"}]},"note":{"type":["string","null"]},
        "all":{"allOf":[{"$ref":"#/$defs/s"},{"description":"d"}]},"any":{"anyOf":[{},{"type":"null"}]},
        "size":{"enum":["1","big"]},"loop":{"$ref":"#/$defs/loop"}}}}]}"##,
    )
}

fn arguments_in(out: String) -> String {
    let result = Object::try_from(Json::parse(out).unwrap()).unwrap();
    result.object("params").unwrap().get("arguments").unwrap().to_string()
}

#[test]
fn values_take_the_type_that_the_schema_gives() {
    let url = server();
    let cases = [
        ("id=007 all=12 note=5 size=1", r#"{"all":"12","id":"007","note":"5","size":"1"}"#),
        ("id=true note=null", r#"{"id":"true","note":null}"#),
        (r#"id=a=b note:="null""#, r#"{"id":"a=b","note":"null"}"#),
        (
            "id= n=-18446744073709551617 x=0.10000000000000000555",
            r#"{"id":"","n":-18446744073709551617,"x":0.10000000000000000555}"#,
        ),
        (r#"on=false map={"a":[1]} maybe=3"#, r#"{"map":{"a":[1]},"maybe":3,"on":false}"#),
        ("ids=1 ids=b ns=4", r#"{"ids":["1","b"],"ns":[4]}"#),
        ("ids=[] ns=null maybe=null", r#"{"ids":[],"maybe":null,"ns":null}"#),
        ("any=7 loop=x", r#"{"any":7,"loop":"x"}"#),
        (r#"{"id":1,"n":2} n=3"#, r#"{"id":1,"n":3}"#),
    ];
    for (words, wanted) in cases {
        let (code, out, error) =
            run(&[vec!["call", &url, "t", "--json"], words.split(' ').collect()].concat());
        assert_eq!((code, &*error), (0, ""), "{words}");
        assert_eq!(arguments_in(out), wanted);
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_and_nothing_is_called() {
    let url = server();
    let cases = [
        ("t n=1.5", r#"n: "1.5" does not fit integer"#),
        ("t on=yes", r#"on: "yes" does not fit boolean"#),
        ("t maybe=x", "does not fit null|integer"),
        ("t size=2", r#"does not fit "1"|"big""#),
        ("t ns=1 ns=b", r#"ns: "b" does not fit integer"#),
        ("t ids=[1,", "does not fit array"),
        ("t n=1 n=2", "more than once"),
        ("t idd=1", r#"no argument "idd". It has: all, any, id,"#),
        ("t oops", "is not name=value"),
        ("t n:=x", "n: invalid JSON"),
        ("t @missing.json", "missing.json"),
        ("u n=1", r#"no tool "u". It has: open, t"#),
    ];
    for (words, wanted) in cases {
        let (code, out, error) = run(&[vec!["call", &url], words.split(' ').collect()].concat());
        assert!(code == 2 && out.is_empty() && error.contains(wanted), "{words}: {code} {error}");
    }
    let (code, _, error) = run(&["call", &url, "open", "b=1"]);
    assert!(code == 0 && error.starts_with(r#"note: the tool has no argument "b""#), "{error}");
}

#[test]
fn json_comes_from_a_file_or_stdin() {
    let (url, file) = (server(), directory("arguments").join("a.json"));
    fs::write(&file, "\u{feff}{\r\n\"n\": 1e400\r\n}\r\n").unwrap();
    for source in ["-".to_owned(), format!("@{}", file.display())] {
        let (_, out, _) =
            finish(command(&["call", &url, "t", &source, "--json"]).stdin(File::open(&file).unwrap()));
        assert_eq!(arguments_in(out), r#"{"n":1e400}"#);
    }
}
