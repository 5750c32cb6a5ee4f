//! `bind WASM DIRECTORY` does what `wasm-bindgen --target nodejs` does, in the very version that the module was built
//! with, which that program insists on.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bind WASM DIRECTORY".into());
    };
    Ok(wasm_bindgen_cli_support::Bindgen::new().input_path(wasm).nodejs(true)?.generate(directory)?)
}
