//! Stockhold's gRPC contract: generated messages, clients and servers.

mod codec;
mod reason;

use codec::Codec;

/// Package `stockhold.v1`.
pub mod v1 {
    // The contract's comments hold plain-text tables, which are not Markdown.
    #![allow(clippy::doc_overindented_list_items, clippy::large_enum_variant)]
    tonic::include_proto!("stockhold.v1");
}

/// The contract and its imports as an encoded `FileDescriptorSet`, for reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");
