use super::*;

/// A form to a line. Each `@@` is a secret, so that no scanner takes the file for a leak.
const FORMS: &str = include_str!("forms.txt");
const OF_SEVERAL_LINES: [&str; 10] = [
    "--api-key \\\n  @@ \\\n  @@ \\\n  --port 80",
    "- --api-key\n- @@\n- @@\n- --port",
    "Args:\n  --hf-token\n  @@\n  --port",
    "- name: HF_TOKEN\n  value: @@\n- name: A\n  value: plain",
    "{\n\"name\": \"HF_TOKEN\",\n\"value\": \"@@\"\n}",
    "password: |\n  @@\nuser: me",
    "password:\n  @@\nuser: me",
    "api-key:\n  - @@\nport: 80",
    "HF_TOKEN: &shared @@\nB: *shared",
    "'api_key': [\n  '@@',\n  '@@'],",
];

#[test]
fn secrets_are_masked_where_they_stand() {
    let mut wrong = Vec::new();
    for secret in ["s3cr3t-Value", "Zq7madeUP9secretK2x1", "correcthorse", "0f1e2d3c4b5a69788796a5b4c3d2e1f0"] {
        for form in FORMS.lines().chain(OF_SEVERAL_LINES) {
            let text = form.replace("@@", secret);
            let mut lines = LineScanner::default();
            let streamed: Vec<_> = text.lines().map(|line| masked(line, lines.find(line))).collect();
            let results = [mask(&text).into_owned(), streamed.join("\n")];
            wrong.extend(results.into_iter().filter(|masked| *masked != form.replace("@@", MASK)));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn no_mixture_of_forms_panics_or_moves_a_line() {
    let mut random = fastrand::Rng::with_seed(3);
    let forms: Vec<&str> =
        FORMS.lines().chain(OF_SEVERAL_LINES).chain(["é…\u{a0}", "\n", "\\", "%", "'", "\""]).collect();
    for _ in 0..20_000 {
        let mut piece = || {
            let form = random.choice(&forms).unwrap().replace("@@", random.choice(["s3cr3t", "é", ""]).unwrap());
            let cut = form.floor_char_boundary(random.usize(..=form.len()));
            if random.bool() { form[..cut].to_owned() } else { form[cut..].to_owned() }
        };
        let text = [piece(), piece(), piece()].concat();
        assert_eq!(mask(&text).matches('\n').count(), text.matches('\n').count(), "{text}");
        let mut lines = LineScanner::default();
        text.lines().for_each(|line| drop(masked(line, lines.find(line))));
    }
}

#[test]
fn a_secret_is_masked_to_its_end() {
    for (text, masked) in [
        ("PASSWORD=ab&cd;ef,gh|ij next", "PASSWORD=*** next"),
        ("PASSWORD=p@ss!w0rd#(1)x\"y next", "PASSWORD=*** next"),
        ("{'password': 'it\\'s a phrase'}", "{'password': '***'}"),
        ("password: correct horse battery # old", "password: *** # old"),
        (r#"["DB_PASSWORD=two words", "A=b"]"#, r#"["DB_PASSWORD=***", "A=b"]"#),
        ("https://me:a/b+c@host/x", "https://me:***@host/x"),
        ("AWS_SECRET_ACCESS_KEY=/wJal+rXUt/nFEMI7K", "AWS_SECRET_ACCESS_KEY=***"),
        (
            r#"{"auths": {"nvcr.io": {"auth": "JG9hdXRodG9rZW46eDlLcQ=="}}}"#,
            r#"{"auths": {"nvcr.io": {"auth": "***"}}}"#,
        ),
        ("Cookie: session=abc; theme=dark", "Cookie: ***"),
        ("failed with token Xk39dLq2Pz81Mn4Q again", "failed with token *** again"),
    ] {
        assert_eq!(mask(text), masked);
    }
}

#[test]
fn a_key_is_masked_though_other_lines_come_between_its_own() {
    let mut lines = LineScanner::default();
    let log = ["-----BEGIN PRIVATE KEY-----", "MIIEvQ+/", "step 5 done", "Ab==", "-----END PRIVATE KEY-----", "done"];
    assert_eq!(log.map(|line| masked(line, lines.find(line))), [log[0], MASK, log[2], MASK, log[4], log[5]]);
}

#[test]
fn a_known_secret_is_masked_again_unless_it_is_an_ordinary_word() {
    let known = Known::new(["postgres", "llama3", "s3cr3t-Value"]);
    assert_eq!(known.mask("postgres llama3-8b 'llama3' xs3cr3t-Valuex"), "postgres llama3-8b '***' x***x");
}

#[test]
fn names_are_not_random_and_keys_are() {
    for name in [
        "Qwen/Qwen3-235B-A22B-Instruct-2507-FP8",
        "Qwen2VLForConditionalGeneration",
        "Qwen3VLMoeForCausalLM",
        "P2pNcclConnector",
        "llama3170binstructfp8",
        "run20250101T120000Z",
        "FFSFSSSFSSFFFSSSFFFSFSSS",
        "0f1e2d3c4b5a69788796a5b4c3d2e1f0",
    ] {
        assert!(!looks_random(name), "{name}");
    }
    assert!(is_path("/home/tranquocthinhng/adapters"));
    let mut random = fastrand::Rng::with_seed(7);
    for (length, most_missed) in [(16, 50), (20, 10), (32, 2)] {
        let keys = (0..1000).map(|_| (0..length).map(|_| random.alphanumeric()).collect::<String>());
        let missed = keys.filter(|key| !looks_random(key)).count();
        assert!(missed <= most_missed, "{missed} of 1,000 keys of {length} characters");
    }
}

#[test]
fn issued_tokens_are_masked_anywhere() {
    let body = "aB3".repeat(12);
    for prefix in ["hf_", "nvapi-", "sk-proj-", "ghp_", "eyJhbGc.eyJzdWI."] {
        for before in ["bad (", "bad\\n", "bad%20", "\\u0022", "&quot;"] {
            assert_eq!(mask(&format!("{before}{prefix}{body}) given")), format!("{before}***) given"));
        }
    }
    assert_eq!(mask(&format!("https://{body}@host/x")), "https://***@host/x");
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in include_str!("ordinary.txt").lines().chain(["- name: HF_TOKEN\n  valueFrom:"]) {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn secret_names() {
    for name in [
        "HF_TOKEN",
        "HUGGING_FACE_HUB_TOKEN",
        "HF_TOKEN_READ",
        "WANDB_KEY",
        "--api-key",
        "NGC_API_KEY",
        "PGPASSWORD",
        "clientSecret",
    ] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in ["max_tokens", "TOKENIZERS_PARALLELISM", "HF_TOKEN_PATH", "bos_token", "key", "PWD", ""] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn nothing_a_terminal_acts_on_survives() {
    for (text, shown) in [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b", "ab"),
        ("a\rb\x08c\0d\x7fe\u{9b}f", "abcdef"),
        ("a\u{202e}b\u{2066}c\u{2028}d", "abcd"),
        ("a\tb\nc é█\x1b", "a b\nc é█"),
        ("a\x1b]0;never closed\nb", "a\nb"),
    ] {
        assert_eq!(printable(text), shown);
    }
}

proptest::proptest! {
    #[test]
    fn masking_and_printing_take_any_text(text in "(--api-key|token|HF_TOKEN|Bearer|a://|value:|\\PC|[-=:'\"\\\\\\[, @\n\x1b?]){0,24}") {
        let masked = super::mask(&text);
        assert!(!super::printable(&masked).contains(|c: char| c.is_control() && c != '\n'));
    }
}
