//! Checks arguments against a schema that is known only at run time.

use serde_json::Value;

use crate::jsonrpc::Json;

/// An error says what is wrong with the schema.
pub(super) fn compile(schema: &Json) -> Result<impl Fn(&Json) -> Result<(), String> + use<>, String> {
    let invalid =
        |error: &dyn std::error::Error| format!("has an invalid schema: {:.500}", error.to_string());
    let schema: Value = schema.decode().map_err(|error| invalid(&error))?;
    if schema["type"] != "object" {
        return Err("has an input schema that is not of type \"object\"".into());
    }
    // Another crate of the user's may have turned on the features that fetch.
    let validator = jsonschema::options().offline().build(&schema).map_err(|error| invalid(&error))?;
    Ok(move |arguments: &Json| {
        let arguments = arguments.decoder().tree().map_err(|error| error.to_string())?;
        validator.validate(&arguments).map_err(|error| {
            // The value is left out, since it may be large, and the model knows what it sent.
            let problem = format!("{:.500}", error.masked_with("the value").to_string());
            match error.instance_path().as_str().strip_prefix('/') {
                Some(path) => format!("{path:.200}: {problem}"),
                None => problem,
            }
        })
    })
}
