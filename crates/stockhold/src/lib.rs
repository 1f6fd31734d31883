//! A gRPC inventory reservation service on MySQL.
