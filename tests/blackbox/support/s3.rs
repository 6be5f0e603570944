//! A part of a bucket in the S3 server that `tests/run` starts.

use std::sync::Once;

use serde_json::Value;

use super::{eventually, setting};

#[derive(Clone)]
pub struct Prefix(String);

fn url(offset: u16) -> String {
    let port: u16 = setting("ROOKERY_TEST_S3_PORT").to_str().unwrap().parse().unwrap();
    format!("http://127.0.0.1:{}", port + offset)
}

/// How a server reaches it. There are none in the second tier, which has no S3 server.
pub fn variables() -> Vec<(&'static str, String)> {
    if std::env::var_os("ROOKERY_TEST_S3_PORT").is_none() {
        return Vec::new();
    }
    vec![
        ("AWS_ENDPOINT", url(0)),
        ("AWS_ACCESS_KEY_ID", "tests".into()),
        ("AWS_SECRET_ACCESS_KEY", "invented".into()),
    ]
}

impl Prefix {
    pub fn new(name: &str) -> Self {
        static READY: Once = Once::new();
        READY.call_once(|| {
            eventually("S3 answered", || ureq::get(url(0) + "/healthz").call().is_ok());
            ureq::post(url(1) + "/buckets/tests/").send_empty().unwrap();
        });
        Self(format!("tests/{name}"))
    }

    pub fn location(&self) -> String {
        format!("s3://{}", self.0)
    }

    /// Every object's bytes, read through the store's own file interface and not through S3.
    pub fn contents(&self) -> Vec<Vec<u8>> {
        let get = |path: &str| {
            let request = ureq::get(format!("{}{path}?limit=10000", url(1)))
                .header("accept", "application/json");
            request.call().ok()?.body_mut().read_to_vec().ok()
        };
        let mut folders = vec![format!("/buckets/{}", self.0)];
        let mut contents = Vec::new();
        while let Some(folder) = folders.pop() {
            let listing: Value =
                get(&folder).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
            for entry in listing["Entries"].as_array().into_iter().flatten() {
                let path = entry["FullPath"].as_str().unwrap();
                match entry["Mode"].as_u64().unwrap() >> 31 {
                    0 => contents.extend(get(path)),
                    _ => folders.push(path.into()),
                }
            }
        }
        contents
    }
}
