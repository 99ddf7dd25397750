//! Rebuilds the `docker run` command of a container from `docker inspect` of it and of its image.

use serde_json::Value;

use crate::launch::{self, Launch};
use crate::report::quoting::quote;

const HOST_FLAGS: &str = include_str!("../../../rules/tables/docker-flags.txt");

/// Fields of `Config`, and their flags. Values inherited from the image are left out.
const CONFIG_FLAGS: &[(&str, &str)] = &[("User", "--user"), ("WorkingDir", "--workdir"), ("Env", "-e")];

const DEFAULT_SHM: u64 = 64 << 20;

pub fn command(container: &Value, image: &Value) -> String {
    let (config, image) = (&container["Config"], &image["Config"]);
    let mut command = RunCommand(vec!["docker run".to_owned()]);
    command.switch("-d", config["AttachStdout"] != true);
    command.switch("-i", config["OpenStdin"] == true);
    command.switch("-t", config["Tty"] == true);
    let name = text(&container["Name"]).trim_start_matches('/');
    command.flag("--name", name);
    command.host(&container["HostConfig"]);
    for (field, flag) in CONFIG_FLAGS {
        command.flags(flag, &config[field], &values(&image[field]));
    }
    let explicit = command.clone().program(config, &Value::Null);
    let as_typed = command.program(config, image);
    // A custom image may start the server in its entry point. Spell that out, so that a fix can edit its flags.
    let has_engine = |text: &str| Launch::parse(text).engines > 0;
    let run = if !has_engine(&as_typed) && has_engine(&explicit) { explicit } else { as_typed };
    // The old container must go first: it holds the name, and perhaps the ports and GPUs.
    let replace = if name.is_empty() { run } else { format!("docker rm -f {}; {run}", quote(name)) };
    // Secrets are never printed, so the command reads them from the old container before removing it.
    match &launch::carry_over(&replace, |secret| command_to_read(container, secret))[..] {
        [] => replace,
        statements => format!("(set -e; {}; \\\n{replace})", statements.join("; \\\n")),
    }
}

/// A command that prints one of a container's secrets.
fn command_to_read(container: &Value, secret: &str) -> Option<String> {
    let id = quote(text(&container["Id"]).get(..12)?);
    ["Env", "Cmd", "Entrypoint"].into_iter().find_map(|field| {
        values(&container["Config"][field]).iter().enumerate().find_map(|(index, word)| {
            let start = word.rfind(secret)?;
            let end = Some(start + secret.len()).filter(|&end| end < word.len()).map(|end| format!(" {end}"));
            let part = format!("slice (index .Config.{field} {index}) {start}{}", end.unwrap_or_default());
            Some(format!("docker inspect -f '{{{{{part}}}}}' {id}"))
        })
    })
}

/// The lines of the command, shell-quoted.
#[derive(Clone)]
struct RunCommand(Vec<String>);

impl RunCommand {
    fn switch(&mut self, flag: &str, is_on: bool) {
        if is_on {
            self.0[0].extend([" ", flag]);
        }
    }

    fn flag(&mut self, flag: &str, value: &str) {
        if !value.is_empty() {
            self.0.push(format!("{flag} {}", quote(value)));
        }
    }

    /// The flag for each of a field's values, other than those that it has without the flag.
    fn flags(&mut self, flag: &str, field: &Value, unset: &[impl AsRef<str>]) {
        let is_set = |value: &&String| !unset.iter().any(|unset| unset.as_ref() == *value);
        values(field).iter().filter(is_set).for_each(|value| self.flag(flag, value));
    }

    fn host(&mut self, host: &Value) {
        let policy = &host["RestartPolicy"];
        match (text(&policy["Name"]), policy["MaximumRetryCount"].as_u64()) {
            ("no", _) => {}
            (name, Some(tries @ 1..)) => self.flag("--restart", &format!("{name}:{tries}")),
            (name, _) => self.flag("--restart", name),
        }
        self.devices(host);
        self.limits(host);
        for row in HOST_FLAGS.lines().filter(|row| !row.starts_with('#')) {
            let [field, flag, unset @ ..] = &row.split(' ').collect::<Vec<_>>()[..] else { continue };
            self.switch(flag, host[field] == true);
            self.flags(flag, &host[field], unset);
        }
        for mount in items(&host["Mounts"]) {
            let source = mount["Source"].as_str().map(|source| format!(",source={source}")).unwrap_or_default();
            let access = if mount["ReadOnly"] == true { ",readonly" } else { "" };
            let (kind, target) = (text(&mount["Type"]), text(&mount["Target"]));
            self.flag("--mount", &format!("type={kind}{source},target={target}{access}"));
        }
        for (path, options) in host["Tmpfs"].as_object().into_iter().flatten() {
            self.flag("--tmpfs", format!("{path}:{}", text(options)).trim_end_matches(':'));
        }
        for (port, bindings) in host["PortBindings"].as_object().into_iter().flatten() {
            for binding in items(bindings) {
                let address = text(&binding["HostIp"]);
                let address = if address.contains(':') { format!("[{address}]") } else { address.to_owned() };
                let published = format!("{address}:{}:{}", text(&binding["HostPort"]), port.trim_end_matches("/tcp"));
                self.flag("-p", published.trim_start_matches(':'));
            }
        }
    }

    fn devices(&mut self, host: &Value) {
        for request in items(&host["DeviceRequests"]) {
            let ids = values(&request["DeviceIDs"]);
            match request["Count"].as_u64() {
                _ if request["Driver"] == "cdi" => ids.iter().for_each(|id| self.flag("--device", id)),
                // Docker reads the value as CSV, so a list needs quotes of its own.
                _ if ids.len() > 1 => self.flag("--gpus", &format!("\"device={}\"", ids.join(","))),
                _ if ids.len() == 1 => self.flag("--gpus", &format!("device={}", ids[0])),
                Some(count @ 1..) => self.flag("--gpus", &count.to_string()),
                _ => self.flag("--gpus", "all"),
            }
        }
        for device in items(&host["Devices"]) {
            let (outside, inside) = (text(&device["PathOnHost"]), text(&device["PathInContainer"]));
            self.flag("--device", &if outside == inside { outside.to_owned() } else { format!("{outside}:{inside}") });
        }
    }

    fn limits(&mut self, host: &Value) {
        let number = |field: &str| host[field].as_u64().filter(|&number| number > 0);
        let shm = number("ShmSize").filter(|&size| size != DEFAULT_SHM);
        // `--memory-swap` is left out: Docker would refuse a `--memory` raised above it.
        for (flag, bytes) in [("--memory", number("Memory")), ("--shm-size", shm)] {
            self.flag(flag, &bytes.map(size).unwrap_or_default());
        }
        self.flag("--cpus", &number("NanoCpus").map(|nanos| (nanos as f64 / 1e9).to_string()).unwrap_or_default());
        for limit in items(&host["Ulimits"]) {
            self.flag("--ulimit", &format!("{}={}:{}", text(&limit["Name"]), limit["Soft"], limit["Hard"]));
        }
    }

    /// Appends the image, and the entry point and arguments where they differ from the image's.
    fn program(mut self, config: &Value, image: &Value) -> String {
        let mut words = Vec::new();
        let (entry, arguments) = (values(&config["Entrypoint"]), values(&config["Cmd"]));
        let is_inherited = entry == values(&image["Entrypoint"]);
        if !is_inherited {
            self.0.push(format!("--entrypoint {}", quote(entry.first().map_or("", String::as_str))));
            words.extend(entry.iter().skip(1));
        }
        if !is_inherited || arguments != values(&image["Cmd"]) {
            words.extend(&arguments);
        }
        let mut line = quote(text(&config["Image"]));
        for word in words {
            if word.starts_with("--") {
                self.0.push(std::mem::replace(&mut line, quote(word)));
            } else {
                line.extend([" ", &quote(word)]);
            }
        }
        self.0.push(line);
        self.0.join(" \\\n  ")
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string, a number, or each of a list of them.
fn values(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(values).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}

fn size(bytes: u64) -> String {
    let unit = [(30, "g"), (20, "m"), (10, "k")].into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits);
    unit.map_or_else(|| bytes.to_string(), |(bits, unit)| format!("{}{unit}", bytes >> bits))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_command_has_what_the_user_set_and_nothing_of_the_image() {
        let image = json!({"Config": {"Env": ["PATH=/bin"], "Entrypoint": ["vllm", "serve"], "WorkingDir": "/w"}});
        let container = json!({
            "Name": "/llm",
            "Config": {
                "Image": "vllm/vllm-openai:v0.15.1", "Env": ["A=it's $(x)", "PATH=/bin"], "WorkingDir": "/w",
                "Entrypoint": ["vllm", "serve"], "Cmd": ["org/m", "--max-model-len", "4096"],
            },
            "HostConfig": {
                "RestartPolicy": {"Name": "always", "MaximumRetryCount": 0}, "Runtime": "runc", "IpcMode": "host",
                "DeviceRequests": [{"Count": 0, "DeviceIDs": ["0", "1"]}], "Binds": ["/a:/b:ro"], "Init": true,
                "Memory": 1_u64 << 34, "MemorySwap": 1_u64 << 35, "ShmSize": 1 << 26,
                "PortBindings": {"8000/tcp": [{"HostIp": "", "HostPort": "80"}]},
            },
        });
        let expected = r#"docker rm -f llm; docker run -d --init --name llm --restart always --gpus '"device=0,1"' --memory 16g --ipc host -v /a:/b:ro -p 80:8000 -e 'A=it'\''s $(x)' vllm/vllm-openai:v0.15.1 org/m --max-model-len 4096"#;
        assert_eq!(command(&container, &image).replace("\\\n  ", ""), expected);
    }

    #[test]
    fn a_server_that_the_image_starts_is_spelled_out() {
        let config = json!({"Image": "mine", "Entrypoint": ["vllm", "serve"], "Cmd": ["org/m"]});
        let description = json!({"Config": config});
        assert!(command(&description, &description).ends_with("--entrypoint vllm \\\n  mine serve org/m"));
    }
}
