//! The REST API and the MCP relay as protocols.

mod mcp;
mod rest;
