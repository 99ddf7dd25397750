//! `vdiag fit`: its reports, where it finds a model, and the Hub, against a stand-in on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const TOKEN: &str = "stand-in-token-0123";
/// One layer, and 0.49 GiB of weights by this config.
const CONFIG: &str = r#"{"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 1024, "num_attention_heads": 8,
    "intermediate_size": 4096, "vocab_size": 120000, "max_position_embeddings": 4096}"#;
const INDEX: &str = r#"{"weight_map": {"a": "one.safetensors", "b": "two.safetensors", "c": "two.safetensors"}}"#;

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn fit(&self) -> Value {
        serde_json::from_str::<Value>(&self.stdout).unwrap_or_else(|_| panic!("{}", self.stderr))["fit"].take()
    }
}

/// Runs with an empty Hugging Face cache, and none of the caller's Hub settings.
fn run(args: &[&str], variables: &[(&str, &str)]) -> Output {
    let cache = tempfile::tempdir().unwrap();
    let mut command = cargo_bin_cmd!("vdiag");
    command.env_remove("HF_TOKEN").env_remove("HF_ENDPOINT").env_remove("HF_HUB_OFFLINE");
    command.env("HF_HUB_CACHE", cache.path()).env("COLUMNS", "100").env("no_proxy", "127.0.0.1");
    let output = command.envs(variables.iter().copied()).arg("fit").args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn offline(args: &[&str]) -> Output {
    run(&[args, &["--offline"]].concat(), &[])
}

fn offline_json(args: &[&str]) -> Value {
    offline(&[args, &["--format=json"]].concat()).fit()
}

/// The start of a safetensors file that holds 1 GiB. `padding` lengthens its header.
fn shard(padding: usize) -> Vec<u8> {
    let tensor = json!({"dtype": "BF16", "shape": [1 << 29], "data_offsets": [0, 1 << 30]});
    let header = json!({"model.layers.0.mlp.up_proj.weight": tensor}).to_string() + &" ".repeat(padding);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()
}

fn write_model(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("config.json"), CONFIG).unwrap();
    fs::write(folder.join("model.safetensors.index.json"), INDEX).unwrap();
    for name in ["one.safetensors", "two.safetensors"] {
        fs::write(folder.join(name), shard(0)).unwrap();
    }
}

#[test]
fn the_manual_shows_what_its_command_prints() {
    let output = offline(&["Qwen/Qwen3-32B", "--gpu", "2xL40S", "--context", "32k"]);
    assert_eq!(output.status, 0);
    assert!(include_str!("../docs/fit.md").contains(&output.stdout), "docs/fit.md is stale:\n{}", output.stdout);
}

#[test]
fn reports() {
    insta::assert_snapshot!(
        "too_long",
        offline(&["meta-llama/Llama-3.1-8B-Instruct", "--gpu=L4", "--vllm=0.15.1"]).stdout
    );
    insta::assert_snapshot!(
        "no_gpu",
        offline(&["meta-llama/Llama-3.3-70B-Instruct", "--context=16k", "--vllm=0.36"]).stdout
    );
    let crowded = ["Qwen/Qwen3-8B", "--gpu=L4", "--context=8k", "--concurrency=8", "--vllm=0.36", "--format=markdown"];
    insta::assert_snapshot!("markdown", offline(&crowded).stdout);
}

#[test]
fn each_launch_that_is_advised_fits() {
    let fit = offline_json(&["meta-llama/Llama-3.1-8B-Instruct", "--gpu=L4", "--vllm=0.19.0"]);
    let launches: Vec<_> =
        fit["ways"].as_array().unwrap().iter().filter_map(|way| way["launch"]["text"].as_str()).collect();
    assert!(fit["verdict"] == "no" && launches.len() >= 3);
    for launch in launches {
        assert_eq!(offline_json(&["--launch", launch, "--gpu=L4", "--vllm=0.19.0"])["verdict"], "fits", "{launch}");
    }
    for setup in offline_json(&["Qwen/Qwen3-32B"])["setups"].as_array().unwrap() {
        let (launch, gpu) = (setup["launch"]["text"].as_str().unwrap(), setup["gpu"].as_str().unwrap());
        let gpus = format!("{}x{gpu}", setup["gpu_count"]);
        assert_eq!(offline_json(&["--launch", launch, "--gpu", &gpus])["verdict"], "fits", "{launch}");
    }
}

#[test]
fn verdicts_and_exit_statuses() {
    for (args, status, part) in [
        (&["Qwen/Qwen3-8B", "--gpu=H100 x2"][..], 0, "fits on 2xH100"),
        (&["Qwen/Qwen3-8B", "--gpu=RTX 5090"], 0, "fits on 1xRTX 5090"),
        (&["Qwen/Qwen3-8B", "--gpu=2 H100"], 0, "fits on 2xH100"),
        (&["Qwen/Qwen3-8B", "--gpu=2xg5.12xlarge"], 0, "fits on 8xA10G"),
        (&["Qwen/Qwen3-8B", "--gpu=H100", "--vllm=9.0"], 0, "the memory budget of vLLM"),
        (&["Qwen/Qwen3-32B", "--gpu=L4"], 1, "with more GPUs, run: vllm serve"),
        (&["--launch=#!/bin/bash\n#SBATCH --gres=gpu:l4:1\nvllm serve Qwen/Qwen3-8B"], 1, "does not fit on 1x"),
        (&["--launch=vllm serve Qwen/Qwen3-8B --max-model-len auto", "--gpu=L4"], 0, "fits: "),
        (&["--launch=vllm serve Qwen/Qwen3-32B --offload-group-size 2", "--gpu=L40S"], 2, "`--offload-group-size`"),
        (&["--launch=vllm serve Qwen/Qwen3-8B --hf-overrides.head_dim 64", "--gpu=L4"], 2, "--hf-overrides"),
        (&["Qwen/Qwen3-8B", "--gpu-memory=40"], 0, "fits on 1 GPU"),
        (&["Qwen/Qwen3-8B", "--gpu=L4", "--context=27k"], 0, "tight: "),
        (&["Qwen/Qwen3-8B", "--gpu=L4"], 1, "does not fit"),
        (&["Qwen/Qwen3-8B", "--gpu=L4", "--fail-on=never"], 0, "does not fit"),
        (&["Qwen/Qwen3-8B", "--gpu=H100", "--context=128k"], 1, "40,960"),
        (&["Qwen/Qwen3-0.6B", "--gpu=H200", "--context=256", "--concurrency=2000"], 0, "--max-num-seqs 2000"),
        (&["meta-llama/Llama-3.1-405B", "--gpu=T4"], 1, "No change of settings"),
        (&["Qwen/Qwen3-8B", "--gpu=A100"], 2, "several sizes"),
        (&["Qwen/Qwen3-8B", "--gpu=Abacus"], 2, "does not know the GPU"),
        (&["acme/unheard-7b", "--gpu=L4"], 2, "--model-config"),
        (&["--launch=LLM(model='Qwen/Qwen3-8B')", "--gpu=L4"], 1, "max_model_len="),
        (&["--launch=vllm serve Qwen/Qwen3-8B --max-model-len $LEN", "--gpu=H100"], 0, "does not show"),
        (&["--launch=vllm serve SmolLM2-135M --kv-cache-memory-bytes 256M", "--gpu=cpu"], 0, "11,648 tokens"),
    ] {
        let output = offline(args);
        let text = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            output.status == status && text.contains(part),
            "{args:?}: {}\n{}{}",
            output.status,
            output.stdout,
            output.stderr
        );
    }
}

#[test]
fn bad_input_gets_a_message() {
    for (args, part) in [
        (&[][..], "give a model"),
        (&["m", "--launch=vllm serve m"], "either"),
        (&["m", "--gpu=0xL4"], "--gpu"),
        (&["m", "--gpu=H100,H100"], "one kind of GPU"),
        (&["m", "--gpu=L4+T4"], "one kind of GPU"),
        (&["m", "--context=0"], "--context"),
        (&["m", "--gpu-memory=nan"], "--gpu-memory"),
        (&["m", "--vllm=latest"], "--vllm"),
        (&["--launch=ls -l"], "nothing here starts vLLM"),
        (
            &["--launch=vllm serve m --gpu-memory-utilization 85"],
            "--launch: `85` is not a value that --gpu-memory-utilization takes\n",
        ),
        (&["--model-config=absent.json"], "absent.json"),
        (&["--model-config=Cargo.toml"], "not JSON"),
    ] {
        let output = offline(args);
        assert!(output.status == 2 && output.stdout.is_empty() && output.stderr.contains(part), "{}", output.stderr);
    }
}

#[test]
fn a_context_above_the_limit_is_no_lack_of_memory() {
    let report = offline(&["Qwen/Qwen3-8B", "--gpu=H100", "--context=1m"]).stdout;
    assert!(report.contains("--max-model-len 40960"), "{report}");
    assert!(!["deficit", "Gains", "more GPUs"].iter().any(|words| report.contains(words)), "{report}");
}

#[test]
fn a_small_deficit_is_drawn_beyond_the_gpu_and_the_sizes_add_up() {
    let report = offline(&["Qwen/Qwen3-8B", "--gpu=L4", "--context=32k", "--vllm=0.36"]).stdout;
    let mut rows = report.lines().skip_while(|line| !line.starts_with("  [")).take_while(|line| !line.is_empty());
    assert!(!rows.next().unwrap().ends_with(']'), "{report}");
    let sum: f64 = rows.map(|row| row.split_whitespace().find_map(|word| word.parse::<f64>().ok()).unwrap()).sum();
    assert!(report.contains("GiB  deficit") && (sum - 22.0).abs() < 0.01, "{report}");
}

#[test]
fn a_config_is_read_in_any_encoding_and_served_by_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.json");
    let saved = format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"));
    for bytes in [saved.encode_utf16().flat_map(u16::to_le_bytes).collect(), saved.into_bytes()] {
        fs::write(&config, bytes).unwrap();
        let fit = offline_json(&["--model-config", config.to_str().unwrap(), "--gpu=L4"]);
        assert_eq!(fit["weights_gib"], 0.49);
        assert!(!fit["launch"]["text"].as_str().unwrap().contains("config.json"));
    }
}

#[test]
fn an_impossible_size_gets_no_default() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.json");
    for (key, size) in [("num_key_value_heads", 0), ("head_dim", -1), ("num_local_experts", 1_000_000_000)] {
        fs::write(&config, CONFIG.replace('{', &format!(r#"{{"{key}": {size}, "#))).unwrap();
        let output = offline(&["--model-config", config.to_str().unwrap(), "--gpu=L4"]);
        assert!(output.status == 2 && output.stdout.contains(key), "{}", output.stdout);
    }
}

#[test]
fn secrets_and_control_characters_stay_out_of_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("odd.json");
    fs::write(&config, CONFIG.replace("llama", r"x\u001b[2Jy")).unwrap();
    let odd = offline(&["--model-config", config.to_str().unwrap(), "--gpu=L4"]);
    assert!(odd.status == 2 && odd.stdout.contains("no memory model") && !odd.stdout.contains('\u{1b}'));
    for format in ["--format=human", "--format=json", "--format=markdown"] {
        let output = offline(&["--launch=vllm serve Qwen/Qwen3-8B --api-key hunter2hunter2", "--gpu=L4", format]);
        assert!(output.status == 1 && !output.stdout.contains("hunter2"), "{}", output.stdout);
    }
}

#[test]
fn local_files_outrank_the_table() {
    let home = tempfile::tempdir().unwrap();
    let repository = home.path().join("models--Qwen--Qwen3-8B");
    let snapshot = repository.join("snapshots/0a1b");
    write_model(&snapshot);
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), "0a1b").unwrap();
    let cached =
        run(&["Qwen/Qwen3-8B", "--offline", "--format=json"], &[("HF_HUB_CACHE", home.path().to_str().unwrap())]);
    assert_eq!(cached.fit()["weights_gib"], 2.0);
    let folder = snapshot.to_str().unwrap();
    assert_eq!(offline_json(&[folder])["weights_gib"], 2.0);
    assert_eq!(offline_json(&["Qwen/Qwen3-32B", "--model-config", folder])["weights_gib"], 2.0);
    fs::write(snapshot.join("two.safetensors"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_eq!(offline_json(&[folder])["weights_gib"], 0.49);
}

/// An HTTP server on loopback, which keeps the head of each request.
struct StandIn {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    fn start(answer: impl Fn(&str, &mut TcpStream) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                requests.lock().unwrap().push(head.clone());
                answer(&head, &mut stream);
            }
        });
        server
    }

    fn ask(&self, variables: &[(&str, &str)]) -> Output {
        run(&["acme/orca", "--gpu=L4", "--format=json"], &[&[("HF_ENDPOINT", self.url.as_str())], variables].concat())
    }

    fn seen(&self) -> String {
        self.requests.lock().unwrap().join("\n")
    }
}

/// `status` may be followed by header lines. A client that hangs up early is expected.
fn send(stream: &mut TcpStream, status: &str, body: &[u8]) {
    _ = write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").and_then(|()| stream.write_all(body));
}

fn send_forever(stream: &mut TcpStream) {
    while stream.write_all(&[b' '; 8192]).is_ok() {}
}

#[test]
fn the_hub_gives_a_config_and_headers_and_no_other_host_gets_the_token() {
    // This host ignores ranges, and one of its headers is longer than the first request asks for.
    let storage = StandIn::start(|head, stream| {
        send(stream, "200 OK", &shard(if head.contains("/two") { 200_000 } else { 0 }));
        send_forever(stream);
    });
    let storage_url = storage.url.clone();
    let hub = StandIn::start(move |head, stream| {
        match head.split(' ').nth(1).unwrap().strip_prefix("/acme/orca/resolve/main/") {
            _ if !head.contains(&format!("Authorization: Bearer {TOKEN}")) => send(stream, "401 Unauthorized", b""),
            Some("config.json") => send(stream, "307 Moved\r\nLocation: /cached/config.json", b""),
            Some("model.safetensors.index.json") => send(stream, "200 OK", INDEX.as_bytes()),
            Some(shard) => send(stream, &format!("302 Found\r\nLocation: {storage_url}/{shard}"), b""),
            None => send(stream, "200 OK", CONFIG.as_bytes()),
        }
    });
    let output = hub.ask(&[("HF_TOKEN", TOKEN)]);
    assert_eq!((output.status, &output.fit()["weights_gib"]), (0, &json!(2.0)), "{}", output.stdout);
    assert!(output.stderr.contains("fetching") && output.stderr.contains(&hub.url));
    assert!(storage.seen().contains("Range: bytes=0-"));
    assert!(![storage.seen(), output.stdout, output.stderr].concat().contains(TOKEN));
    assert!(hub.ask(&[]).stdout.contains("HF_TOKEN is not set"));
    assert!(hub.ask(&[("HF_TOKEN", "another")]).stdout.contains("HF_TOKEN may not read"));
}

#[test]
fn a_hub_that_fails_gives_unknown() {
    type Answer = fn(&str, &mut TcpStream);
    let cases: [(Answer, &str); 5] = [
        (|_, stream| send(stream, "404 Not Found", b""), "no such model"),
        (|_, stream| send(stream, "503 Busy", b""), "HTTP 503"),
        (|_, stream| send(stream, "302 Found\r\nLocation: /again", b""), "redirected more than"),
        (|_, stream| _ = std::io::copy(stream, &mut std::io::sink()), "did not answer"),
        (
            |_, stream| {
                send(stream, "200 OK", b"");
                send_forever(stream);
            },
            "more than 16 MiB",
        ),
    ];
    for (answer, reason) in cases {
        let seconds = if reason == "did not answer" { "1" } else { "30" };
        let output = StandIn::start(answer).ask(&[("HF_HUB_DOWNLOAD_TIMEOUT", seconds)]);
        assert!(output.status == 2 && output.stdout.contains(reason), "{}{}", output.stdout, output.stderr);
        assert_eq!(output.fit()["verdict"], "unknown");
    }
}

#[test]
fn without_usable_headers_the_config_gives_the_weights() {
    for (index, reason) in [(INDEX, "no header of a usable size"), (r#"{"weight_map": {"a": "../../x"}}"#, "outside")] {
        let hub = StandIn::start(move |head, stream| match head {
            _ if head.contains("config.json") => send(stream, "200 OK", CONFIG.as_bytes()),
            _ if head.contains("index.json") => send(stream, "200 OK", index.as_bytes()),
            _ => send(stream, "206 Partial Content", &[0xff; 64]),
        });
        let output = hub.ask(&[]);
        assert!(output.fit()["weights_gib"] == 0.49 && output.stdout.contains(reason), "{}", output.stdout);
    }
}

#[test]
fn the_hub_is_asked_last_and_never_offline() {
    let hub = StandIn::start(|_, stream| send(stream, "404 Not Found", b""));
    assert!(hub.ask(&[("HF_HUB_OFFLINE", "1")]).stdout.contains("HF_HUB_OFFLINE"));
    for args in
        [&["acme/orca", "--offline"][..], &["Qwen/Qwen3-8B"], &["/models/private"], &["../orca"], &["acme/orca?x"]]
    {
        assert_eq!(run(args, &[("HF_ENDPOINT", &hub.url)]).stderr, "");
    }
    assert_eq!(hub.seen(), "");
}

/// The table knows this model, but a launch that names a revision goes to the Hub.
#[test]
#[ignore = "needs huggingface.co"]
fn the_real_hub_agrees_with_the_table() {
    let name = "HuggingFaceTB/SmolLM2-135M-Instruct";
    let fetched = run(&[&format!("--launch=vllm serve {name} --revision main"), "--gpu=L4", "--format=json"], &[]);
    let (fit, tabled) = (fetched.fit(), offline_json(&[name, "--gpu=L4"]));
    assert_eq!(
        fit["assumptions"][0], "the model's config and safetensors headers, from the Hugging Face Hub",
        "{}",
        fetched.stdout
    );
    assert_eq!((&fit["weights_gib"], &fit["max_context"]), (&tabled["weights_gib"], &json!(8192)));
}
