//! Compiles the API with no `protoc`, and teaches each message the JSON form that termctl prints.

use std::error::Error;
use std::path::PathBuf;

use prost::Message;
use prost_types::FieldDescriptorProto;
use prost_types::field_descriptor_proto::Type;

const FILES: [&str; 4] =
    ["termd/v1/terminals.proto", "termd/v1/pauses.proto", "termd/v1/threads.proto", "termd/v1/daemon.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=termd");
    let descriptors = protox::compile(FILES, ["."])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut builder = tonic_prost_build::configure()
        .build_transport(false)
        .btree_map(".")
        // Most terminals have none, and a long list is quicker the less room each takes.
        .boxed(".termd.v1.Terminal.options")
        .enum_attribute(".termd.v1.ErrorReason", "#[derive(serde::Serialize, serde::Deserialize)]")
        .message_attribute(".termd.v1", "#[derive(serde::Serialize)]");
    for file in descriptors.file.iter().filter(|file| file.package() == "termd.v1") {
        for message in &file.message_type {
            for field in &message.field {
                if let Some(attribute) = json_attribute(field) {
                    builder =
                        builder.field_attribute(format!("termd.v1.{}.{}", message.name(), field.name()), attribute);
                }
            }
        }
    }
    Ok(builder.compile_fds(descriptors)?)
}

fn json_attribute(field: &FieldDescriptorProto) -> Option<String> {
    let with = |function: &str| Some(format!("#[serde(serialize_with = \"crate::json::{function}\")]"));
    match (field.r#type(), field.type_name()) {
        (Type::Enum, name) => with(&format!("enumeration::<{}, _>", name.rsplit('.').next()?)),
        (_, ".google.protobuf.Timestamp") => with("timestamp"),
        (Type::Bytes, _) | (_, ".google.protobuf.Duration") => Some("#[serde(skip)]".into()),
        _ => None,
    }
}
