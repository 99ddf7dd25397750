//! Tests of reading: named formats, encodings, compression and limits.

#![expect(clippy::format_collect, reason = "test inputs are small")]

mod inference;
mod wrapping;

use std::cell::RefCell;
use std::io::{self, Read, Write};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Gives out its data in reads of these sizes, in turn.
struct SmallReads<'a>(&'a [u8], std::iter::Cycle<std::slice::Iter<'a, usize>>);

impl Read for SmallReads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(*self.1.next().unwrap());
        self.0.read(&mut buffer[..size])
    }
}

/// Each line as `NUMBER CONTAINER|TEXT`, then each note.
fn lines_from(reader: impl Read) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    let reading = read(reader, &mut |block| {
        let text = block.text.strip_suffix(b"\n").expect("a block ends in a newline");
        for (line, index) in text.split(|&byte| byte == b'\n').zip(0..) {
            let number = block.first_line + if block.one_line { 0 } else { index };
            let fields = block.fields.map(|fields| crate::logs::parse::tests::fields(&fields.prefix.convert()) + "> ");
            lines.push(format!("{number} {}|{}{}", block.container, fields.unwrap_or_default(), to_text(line)));
        }
    });
    lines.extend(reading.map_err(|error| error.to_string())?.notes);
    Ok(lines)
}

#[track_caller]
fn check(input: impl AsRef<[u8]>, expected: &[&str]) {
    assert_eq!(lines_from(input.as_ref()).unwrap(), expected, "{}", to_text(input.as_ref()));
    assert_eq!(lines_from(SmallReads(input.as_ref(), [1].iter().cycle())).unwrap(), expected);
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn xz(data: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

const REORDERED: &str = "the export lists the newest entry first, and was put in order";

/// Inputs, and what they read as. They also seed the property tests.
const ENVELOPES: &[(&str, &[&str])] = &[
    (
        r#"{"log":"a \"b\" \u003c\ud83d\ude00\u001b[0m\n","stream":"stdout","time":"2025-01-02T03:04:05.1Z"}
{"log":"sp","stream":"stderr","time":"2025-01-02T03:04:05.2Z"}
{"log":"other\n","stream":"stdout","time":"2025-01-02T03:04:05.3Z"}
{"log":"lit\n","stream":"stderr","time":"2025-01-02T03:04:05.4Z"}"#,
        &["1 |a \"b\" <😀", "3 |other", "2 |split"],
    ),
    (
        "2025-01-02T03:04:05.1+00:00 stderr P a \r\n2025-01-02T03:04:05.1Z stderr F b\n\
         2025-01-02T03:04:05.123456789Z stdout F\n2025-01-02T03:04:05.1Z stdout P open",
        &["1 |a b", "3 |", "4 |open"],
    ),
    (
        "It fails:\n\x1b[36mllm_1  |\x1b[0m 2025-01-02T03:04:05.123456789Z   a\nweb    | b\nweb    |\n\
         app_llm_1 exited with code 137",
        &["1 |It fails:", "2 llm_1|  a", "3 web|b", "4 web|", "5 llm_1|app_llm_1 exited with code 137"],
    ),
    ("[pod/p-0/llm] 2025-01-02T03:04:05.123456789+01:00 | GPU | INFO |", &["1 p-0/llm|| GPU | INFO |"]),
    (
        "Oct  4 13:19:39 node vllm[394]:   a\n10月 04 13:19:39.123456 node kernel: b\n\
         2025-01-02T03:04:05+0000 node vllm[1]: c\n2025-01-02T03:04:05.123456+00:00 node vllm[1]: d",
        &["1 vllm|  a", "2 |b", "3 vllm|c", "4 vllm|d"],
    ),
    (
        r#"{"__REALTIME_TIMESTAMP":"1735787045000000","MESSAGE":[27,91,109,97],"SYSLOG_IDENTIFIER":"u"}
{"__REALTIME_TIMESTAMP":"1735787045000001","MESSAGE":null,"CONTAINER_NAME":"c"}"#,
        &["1 u|a", "2 c|"],
    ),
    (
        "test (3.12)\tUNKNOWN STEP\t\u{feff}2025-01-02T03:04:05.1234567Z ^[[36;1mllm-1  | a^[[0m",
        &["1 test (3.12)/llm-1|a"],
    ),
    ("2025-01-02T03:04:05.123Z INFO a", &["1 |INFO a"]),
    (
        "{\n \"events\": [\n  {\n   \"timestamp\": 1735787045000, \"message\": \"a\\nb\"\n  },\n  \
         {\"timestamp\": 1735787046000, \"message\": \"]\", \"logStreamName\": \"s\"}\n ],\n \"next\": \"f/1\"\n}\nafter",
        &["3 |a", "3 |b", "6 s|]", "10 |after"],
    ),
    (
        r#"{"results": [[{"field": "@timestamp", "value": "2025-01-02 03:04:06.000"}, {"field": "@message", "value": "b"}],
[{"field": "@timestamp", "value": "2025-01-02 03:04:05.000"}, {"field": "@message", "value": "a"}]]}"#,
        &["2 |a", "1 |b", REORDERED],
    ),
    (
        r#"[
  {"insertId": "3", "textPayload": "c", "timestamp": "2025-01-02T03:04:06Z"},
  {"insertId": "2", "jsonPayload": {"message": "b", "levelname": "ERROR"}, "timestamp": "2025-01-02T03:04:05Z"},
  {"textPayload": "a", "resource": {"labels": {"pod_name": "p", "container_name": "c"}}, "timestamp": "2025-01-02T03:04:05Z"}
]"#,
        &["4 p/c|a", "3 |b", "2 |c", REORDERED],
    ),
    (
        "insertId,jsonPayload.message,labels.replica_id,textPayload,timestamp\r\n\
         2,\"b, \"\"c\"\"\nd\",r,,2025-01-02T03:04:06Z\r\n1,,r,a,2025-01-02T03:04:05Z\r\nthanks",
        &["4 r|a", "2 r|b, \"c\"", "2 r|d", "5 |thanks", REORDERED],
    ),
    (
        "2025-01-02T03:04:06+01:00 {pod=\"long\"} b\n  c\n2025-01-02T03:04:05+01:00 {pod=\"p\"}     a",
        &["3 p| a", "1 long|b", "2 long|  c", REORDERED],
    ),
    (
        r#"{"labels":{"pod":"p"},"line":"a\n","timestamp":"2025-01-02T03:04:05Z"}
{"labels":{"pod":"p"},"line":"{\"log\":\"b\",\"stream\":\"stdout\"}","timestamp":"2025-01-02T03:04:06Z"}"#,
        &["1 p|a", "2 p|b"],
    ),
    (
        r#"{"data":{"resultType":"streams","result":[{"stream":{"app":"x"},"values":[["1735787046000000000","c d"],["1735787045000000000","a b"]]}]}}"#,
        &["1 x|a b", "1 x|c d", REORDERED],
    ),
    (
        r#"{"level": "ERROR", "time": "06-28 10:41:07.219", "file_path": "/a/b.py", "line_number": "14", "message": "m", "exc_info": "T\n  f", "stack_info": "None"}
{"level": "None", "time": "None", "message": "printed"}
{"asctime": "2025-01-02 03:04:05,678", "levelname": "INFO", "name": "vllm.core", "processName": "EngineCore", "process": 7, "message": "m"}
(Worker pid=8) {"asctime": "2025-01-02T03:04:05Z", "levelname": "INFO", "message": "m"}
"timestamp": "2025-01-02 03:04:05,678", "level": "ERROR", "message": "m""#,
        &[
            "1 |Error nim <06-28 10:41:07.219> at=b.py:14 > m",
            "1 |Error nim <06-28 10:41:07.219> at=b.py:14 > T",
            "1 |Error nim <06-28 10:41:07.219> at=b.py:14 >   f",
            "2 |printed",
            "3 |Info vllm <2025-01-02 03:04:05.678> at=vllm.core process=EngineCore pid=7 > m",
            "4 |Info <2025-01-02 03:04:05> > (Worker pid=8) m",
            "5 |Error nim <2025-01-02 03:04:05.678> > m",
        ],
    ),
    (
        r##"{
 "cells": [
  {"cell_type": "markdown", "source": ["# Error"]},
  {"cell_type": "code", "outputs": [
    {"output_type": "stream", "text": ["a\n",
      "b"]},
    {"ename": "E", "evalue": "v", "traceback": ["\u001b[31mx\ny\u001b[0m",
      "E: v"]}],
   "source": "LLM()"}
 ], "nbformat": 4
}"##,
        &["9 |LLM()", "5 |a", "6 |b", "7 |x", "7 |y", "8 |E: v"],
    ),
    (
        "[{\"stream_name\":\"stdout\",\"time\":1.5,\"data\":\"a\"}\n,{\"stream_name\":\"stdout\",\"time\":2,\"data\":\"b\\n\"}\n]\nc",
        &["1 |ab", "4 |c"],
    ),
    (r#"{"log":"cut \ud83d"}"#, &["1 |cut ���"]),
    ("2025-01-02T03:04:05Z {} b\n2025-01-02T03:04:05Z {} a", &["2 |a", "1 |b", REORDERED]),
    ("> > a\n>\n>> llm-1 | b\n>>> c", &["1 |a", "2 |", "3 llm-1|b", "4 |>>> c"]),
    (
        "[\n{\"textPayload\": \"a\"},\n{\"textPayload\": \"b",
        &["2 |a", "3 |b", "the JSON breaks off on line 3, so the log in it is incomplete"],
    ),
    ("\u{fffd}[1;36m(W pid=1)[0;0m rate(x[5m]) \\x1b[36ma", &["1 |(W pid=1) rate(x[5m]) a"]),
    (
        r#"{"ts":1,"level":"info","msg":"going up"}
{"ts":2,"level":"fatal","msg":"going down","stack":"Traceback (most recent call last):\nKeyError: 1"}"#,
        &["1 |going up", "2 |Fatal > going down", "2 |Traceback (most recent call last):", "2 |KeyError: 1"],
    ),
    // Columns that were tabs come off even a single line.
    ("INFO    2026-05-11 08:00:00 +0000       pool0-0         no memory is left", &["1 pool0-0|no memory is left"]),
    // A string of output is read however little it says.
    (r#"{"id":"1f","output":"no memory is left\n"}"#, &["1 |no memory is left"]),
    (r#"{"id":"1f","container_log":"no memory is left\n"}"#, &["1 |no memory is left"]),
    (r#"{"id":"1f","result":"no memory is left\n"}"#, &["1 |no memory is left"]),
];

const NOT_ENVELOPES: &str = r#"2025-02-11T09:12:40.123456+0000 | one_shot | INFO - a
2025-02-11T09:12:40.123Z | INFO | a
2025-02-11T09:12:40.123456Z ERROR router: a
2025-02-11T09:12:40.123 a
INFO     | module:f:1 - a
Name     | Value
layer  | in | out
dmesg | tail
|   0  NVIDIA A10   On  | 00000000:00:1E.0 Off |
    | ValueError: a
[ 1234.567890] NVRM: Xid (PCI:0000:52:00): 79
[Thu Jan  2 03:04:05 2025] Out of memory
{"error":{"message":"bad","type":"BadRequestError"}}
{"object":"error","message":"bad","code":400}
{'loss': 1.0}
[
    {
        "Id": "1f", "State": {"OOMKilled": true}
    }
]
{
  "kind": "Pod", "events": [], "status": {"message": "a"}
}
{
never closed, time, message
{"log":"#;

#[test]
fn envelopes_come_off() {
    for (input, expected) in ENVELOPES {
        check(input, expected);
    }
}

#[test]
fn what_only_resembles_an_envelope_is_left_as_it_is() {
    let expected: Vec<_> = NOT_ENVELOPES.lines().zip(1..).map(|(line, number)| format!("{number} |{line}")).collect();
    assert_eq!(lines_from(NOT_ENVELOPES.as_bytes()).unwrap(), expected);
}

#[test]
fn stamps_inside_a_long_line_of_docker_logs_are_removed() {
    let (stamp, piece) = ("2025-01-02T03:04:05.123456789Z ", "x".repeat(16 << 10));
    check(format!("{stamp}{piece}{stamp}{piece}{stamp}y"), &[&format!("1 |{piece}{piece}y")]);
}

#[test]
fn a_block_has_the_time_of_its_last_line() {
    let log = "2025-01-02T03:04:05.1Z stdout F a\n2025-01-02T03:04:05.25-01:30 stdout F b\n";
    let mut blocks = Vec::new();
    read(log.as_bytes(), &mut |block| blocks.push((block.text.to_vec(), block.time))).unwrap();
    assert_eq!(blocks, [(b"a\nb\n".to_vec(), "2025-01-02T04:34:05.25Z".parse().ok())]);
}

#[test]
fn colours_and_json_are_still_seen_after_a_long_plain_stretch() {
    let log = "a\n".repeat(1500) + "\x1b[1mb\x1b[0m\n{\"log\":\"c\",\"stream\":\"stdout\"}\nd";
    assert_eq!(lines_from(log.as_bytes()).unwrap()[1499..], ["1500 |a", "1501 |b", "1502 |c", "1503 |d"]);
}

#[test]
fn a_broken_escape_sequence_does_not_swallow_the_message() {
    for (line, expected) in [
        ("\x1b]0;title\x07\x1b]8;;http://x\x1b\\\x1b(B\x1b[2 qKeyError\x1b[0m", "KeyError"),
        ("\x1b]0;title KeyError", "0;title KeyError"),
        ("\x1b[0m\x1b]KeyError\x1b[0m", "KeyError"),
        ("\x1bPKeyError", "KeyError"),
        ("\x1bXKeyError", "KeyError"),
        ("\x1b^KeyError", "KeyError"),
        ("\x1b_KeyError", "KeyError"),
        ("a\x1b KeyError", "a KeyError"),
        ("\x1b错误 KeyError\x1b", "错误 KeyError"),
    ] {
        check(format!("{line}\nnext\x07\n"), &[&format!("1 |{expected}"), "2 |next\x07"]);
    }
}

#[test]
fn a_log_in_a_python_repr_loses_its_quotes() {
    let start = r#"up\nTraceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: "#;
    for (opening, end, expected) in [
        ("'", r"\'a\''", "'a'"),
        ("'", r"a\n'", "a"),
        ("'", r"\'a\'", "'a'"),
        ("['", "a']", "a"),
        ("b'", r"caf\xc3\xa9'", "café"),
        ("", "'a'", "'a'"),
    ] {
        let lines = lines_from(format!("{opening}{start}{end}").as_bytes()).unwrap();
        assert_eq!(lines.last().unwrap(), &format!("1 |KeyError: {expected}"));
    }
}

#[test]
fn encodings_and_compression_are_told_by_content() {
    let (text, expected) = ("naïve\nb", ["1 |naïve", "2 |b"]);
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> { text.encode_utf16().flat_map(bytes).collect() };
    let marked = format!("\u{feff}{text}");
    check(text, &expected);
    check(&marked, &expected);
    check(utf16(&marked, u16::to_le_bytes), &expected);
    check(gzip(&utf16(&marked, u16::to_be_bytes)), &expected);
    for (text, order) in [text, "\r\na"].into_iter().zip([u16::to_le_bytes, u16::to_be_bytes]) {
        assert!(lines_from(&utf16(text, order)[..]).unwrap_err().contains("UTF-16 without a byte order mark"));
    }
    check(b"na\xefve\nb", &["1 |na\u{fffd}ve", "2 |b"]);
    check([gzip("naïve\n".as_bytes()), gzip(b"b")].concat(), &expected);
    check(zstd::encode_all(&gzip(text.as_bytes())[..], 1).unwrap(), &expected);
    check(b"", &[]);
}

#[test]
fn a_truncated_archive_is_read_as_far_as_it_goes() {
    // zstd and xz yield only whole blocks, so the text fills several.
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..16_000).map(|_| random.u64(..).to_string() + "\n").collect();
    let zstd = zstd::encode_all(text.as_bytes(), 1).unwrap();
    for (format, archive) in [("gzip", gzip(text.as_bytes())), ("xz", xz(text.as_bytes())), ("zstd", zstd)] {
        let lines = lines_from(&archive[..archive.len() * 3 / 4]).unwrap();
        assert_eq!(lines[3000], format!("3001 |{}", text.lines().nth(3000).unwrap()));
        assert!(lines.last().unwrap().starts_with(&format!("the {format} data is truncated")));
        assert!(lines_from(&archive[..9]).unwrap_err().contains("none of the log could be read"));
    }
}

#[test]
fn a_corrupt_archive_keeps_the_members_before_the_fault() {
    let text: String = (0..4000).map(|n| format!("line {n}\n")).collect();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    for archive in [gzip(text.as_bytes()), encoder.finish().unwrap(), xz(text.as_bytes())] {
        let mut members = archive.repeat(2);
        assert_eq!(lines_from(&members[..]).unwrap().len(), 8000);
        assert!(lines_from(&members[..members.len() - 1]).unwrap().last().unwrap().contains("is truncated"));
        *members.last_mut().unwrap() ^= 1;
        let lines = lines_from(&members[..]).unwrap();
        assert!(lines[3999].ends_with("line 3999") && lines.last().unwrap().contains("is corrupt"));
    }
}

#[test]
fn binary_data_is_refused_by_name() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..4096).map(|_| random.u8(..)).collect();
    let tar = [&b"a.log"[..], &[0; 252], b"ustar\0"].concat();
    for (data, name) in [(&b"\x89PNG\r\n"[..], "a PNG image"), (&gzip(&tar), "a tar archive"), (&noise, "binary data")]
    {
        assert!(lines_from(data).unwrap_err().contains(name), "{name}");
    }
    check("SQLite error in b'%PDF-1.4'", &["1 |SQLite error in b'%PDF-1.4'"]);
    assert!(lines_from(&[&[0; 9000][..], b"a log truncated under its writer\n"].concat()[..]).is_ok());
}

#[test]
fn limits_are_named() {
    let layered = (0..5).fold(b"a".to_vec(), |data, _| gzip(&data));
    assert!(lines_from(&layered[..]).unwrap_err().contains("more than 4 times"));

    let nested = lines_from(("a-1  | ".repeat(9) + "b").as_bytes()).unwrap();
    assert_eq!(nested, ["1 a-1|a-1  | b", "log formats nested more than 8 deep were left on, first on line 1"]);

    let long = lines_from(("50%\r".repeat(300_000) + "Killed\nb").as_bytes()).unwrap();
    assert!(long[1].starts_with("1 |50%") && long[1].ends_with("\rKilled"));
    assert_eq!(long[2..], ["2 |b", "lines longer than 1 MiB were read in pieces, the first on line 1"]);
}

#[test]
fn an_export_too_large_to_reorder_keeps_its_newest_entries() {
    let text = "x".repeat(900_000);
    let entry = |second| format!("2025-01-02T03:04:{second:02}Z {{}} {text}\n");
    let mut last_line = 0;
    let export: String = (0..40).rev().map(entry).collect();
    let reading = read(export.as_bytes(), &mut |block| last_line = block.first_line).unwrap();
    assert_eq!(last_line, 1);
    assert!(reading.damage.is_some());
    assert!(reading.notes[1].contains("its oldest 2 entries were left out"), "{:?}", reading.notes);
}

#[test]
fn an_export_on_one_huge_line_streams() {
    let event = format!(r#"{{"timestamp":1735787045000,"message":"{}"}}"#, "a \\\\".repeat(1000));
    let lines = lines_from(format!(r#"{{"events":[{}]}}"#, vec![event; 600].join(",")).as_bytes()).unwrap();
    assert_eq!(lines, vec![format!("1 |{}", "a \\".repeat(1000)); 600]);
}

#[test]
fn a_line_is_handed_over_when_the_stream_pauses_or_fails() {
    /// Pauses, and then fails, noting how much had been handed over in between.
    struct Pausing<'a>(Option<io::Error>, &'a RefCell<Vec<u8>>);
    impl Read for Pausing<'_> {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0.take().unwrap_or_else(|| io::Error::other(to_text(&self.1.borrow()).into_owned())))
        }
    }
    let docker = r#"{"log":"ready\n","stream":"stdout","time":"2025-01-02T03:04:05Z"}"#;
    let record = r#"{"line":"ready","timestamp":"2025-01-02T03:04:05Z"}"#;
    for line in ["ready", "llm-1  | ready", "2025-01-02T03:04:05.123456789Z ready", docker, record] {
        for (pause, by_then) in [(Some(feed::pause()), "ready\n"), (None, "")] {
            let (line, seen) = (format!("{line}\n"), RefCell::default());
            let stream = line.as_bytes().chain(Pausing(pause, &seen));
            let failure = read(stream, &mut |block| seen.borrow_mut().extend(block.text)).unwrap_err();
            assert_eq!((&*failure.to_string(), &*to_text(&seen.borrow())), (by_then, "ready\n"));
        }
    }
}

/// Slices of the samples above, run together with stray bytes and long plain stretches.
fn mangled() -> impl Strategy<Value = Vec<u8>> {
    let samples: Vec<_> = ENVELOPES.iter().map(|(input, _)| *input).chain([NOT_ENVELOPES]).collect();
    let sample = prop::sample::select(samples);
    let slice = (sample.clone(), any::<prop::sample::Index>(), 0..300_usize)
        .prop_map(|(text, start, length)| text.bytes().skip(start.index(text.len())).take(length).collect());
    let piece = prop_oneof![
        6 => slice,
        4 => sample.prop_map(|text| format!("\n{text}\n").into_bytes()),
        3 => prop::collection::vec(any::<u8>(), 0..3),
        1 => Just([&b"a".repeat(1023)[..], b"\n"].concat().repeat(lines::BUFFER / 1024 - 4)),
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn chunk_boundaries_change_nothing(data in mangled(), sizes in prop::collection::vec(1..200_usize, 1..6)) {
        prop_assert_eq!(lines_from(SmallReads(&data, sizes.iter().cycle())), lines_from(&data[..]));
    }
}
