//! The prefixes that loggers write: a level, and mostly a time and a source location.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{eof, opt, peek, recognize};
use nom::sequence::{delimited, preceded, terminated};

use super::token::{
    Parsed, clock, digits, field, gap, is_path_byte, level_letter, level_word, lit, location, number, reject, spaces,
    timestamp,
};
use super::{Level, Prefix};

type Logged<'a> = Parsed<'a, Prefix<'a>>;

/// One logger's prefix. It keeps whatever states the error, such as `NCCL WARN`, in the message.
pub fn record(input: &str) -> Logged<'_> {
    let known = match input.as_bytes() {
        [b'[', ..] => alt((c10, ray_core, time_first, level_in_brackets, rust_tracing, trt_llm, named)).parse(input),
        [b'0'..=b'9', ..] => time_first(input),
        [b'I' | b'W' | b'E' | b'F', b'0'..=b'9', ..] => glog(input),
        [b'E', b' ', ..] | [b'E'] => pytest(input),
        [b'A'..=b'Z', b'A'..=b'Z', ..] => level_first(input),
        _ => reject(),
    };
    // Every message is tried too, and few start as these two do.
    let has_place = || input.starts_with('<') || logger_name(input).is_ok_and(|(rest, _)| rest.starts_with(':'));
    known.or_else(|_| if has_place() { alt((nccl, python_warning)).parse(input) } else { reject() })
}

fn prefix<'a>(component: &'a str, level: Level, time: Option<&'a str>, location: Option<&'a str>) -> Prefix<'a> {
    let component = Some(component).filter(|name| !name.is_empty());
    Prefix { time, level: Some(level), component, location, ..Prefix::default() }
}

fn logger_name(input: &str) -> Parsed<'_, &str> {
    field(is_path_byte)(input)
}

fn bracketed(input: &str) -> Parsed<'_, &str> {
    delimited(lit("["), field(|byte| byte != b']'), lit("]")).parse(input)
}

/// vLLM and NIM, uvicorn, and Python's default `LEVEL:name:`.
fn level_first(input: &str) -> Logged<'_> {
    let (rest, level) = level_word(input)?;
    if let Ok((rest, ())) = lit(":")(rest) {
        let uvicorn = (lit("  "), opt(spaces)).map(|_| prefix("uvicorn", level, None, None));
        let timed = terminated(timestamp, lit(":")).map(|time| prefix("", level, Some(time), None));
        let named = terminated(logger_name, lit(":")).map(|name| prefix(name, level, None, None));
        return alt((uvicorn, timed, named)).parse(rest);
    }
    let (rest, time) = preceded(spaces, opt(terminated(timestamp, opt(spaces)))).parse(rest)?;
    let place = alt((
        bracketed.map_opt(|place| is_place(place).then_some(place)),
        terminated(recognize((logger_name, lit(":"), digits)), lit("]")),
    ));
    let (rest, place) = opt(terminated(place, gap)).parse(rest)?;
    if time.is_none() && place.is_none() {
        return reject();
    }
    // NIM's own logger differs from vLLM's only in giving a fraction of a second.
    let is_nim = time.is_some_and(|time| time.as_bytes()[time.len() - 3] != b':');
    Ok((rest, prefix(if is_nim { "nim" } else { "vllm" }, level, time, place)))
}

/// `core.py:946`, `launch.py:321:sigkill_handler`, `core.py`; not `[Rank 7]` or `[shutdown]`.
fn is_place(text: &str) -> bool {
    let after_file = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_file.len() < text.len() && after_file.ends_with(':');
    (is_numbered || text.contains(".py")) && !text.bytes().any(|byte| byte == b' ')
}

/// `0422 21:29:44.8`; c10 does not pad the month.
fn glog_time(input: &str) -> Parsed<'_, &str> {
    let since_epoch = recognize((lit("00:00:"), digits, lit("."), digits));
    recognize((digits, lit(" "), alt((since_epoch, clock)))).parse(input)
}

/// glog, absl, Triton and torchrun: `W0422 21:29:44.8 239 metrics.cc:643] `.
fn glog(input: &str) -> Logged<'_> {
    let thread = opt((spaces, digits, peek(spaces)));
    let (rest, (level, time, _, _, place, _, _)) =
        (level_letter, glog_time, thread, spaces, location, lit("]"), gap).parse(input)?;
    let component = if place.contains("torch/distributed/") { "torchrun" } else { "glog" };
    Ok((rest, prefix(component, level, Some(time), Some(place))))
}

/// `[E1118 23:28:59.29 ProcessGroupNCCL.cpp:683] `, `[W ProcessGroupGloo.cpp:721] `.
fn c10(input: &str) -> Logged<'_> {
    let (rest, (_, level, time, _, place, _, _)) =
        (lit("["), level_letter, opt(glog_time), spaces, location, lit("]"), gap).parse(input)?;
    Ok((rest, prefix("c10", level, time, Some(place))))
}

/// `[2022-06-20 22:58:01,554 E 1 2] (raylet) worker_pool.cc:502: `.
fn ray_core(input: &str) -> Logged<'_> {
    let (rest, (_, time, _, level, _, pid, _)) =
        (lit("["), timestamp, spaces, level_letter, spaces, number, (spaces, digits, lit("] "))).parse(input)?;
    let process = opt(delimited(lit("("), logger_name, lit(") ")));
    let (rest, (process, place)) = (process, opt(terminated(location, (lit(":"), gap)))).parse(rest)?;
    Ok((rest, Prefix { process, pid: Some(pid), ..prefix("ray", level, Some(time), place) }))
}

/// NIM's downloader: `[09-25 11:20:05.123 ERROR  nim_sdk::hub::repo  src/hub/repo.rs:119] `.
fn rust_tracing(input: &str) -> Logged<'_> {
    let module = field(|byte| byte != b' ' && byte != b']');
    let (rest, (_, time, _, level, _, module, place, _)) =
        (lit("["), timestamp, spaces, level_word, spaces, module, opt(preceded(spaces, location)), (lit("]"), gap))
            .parse(input)?;
    Ok((rest, prefix(module, level, Some(time), place)))
}

/// `[TRT-LLM] [E] `.
fn trt_llm(input: &str) -> Logged<'_> {
    let name = alt((lit("[TRT-LLM] "), lit("[TRT] ")));
    let rank = opt((lit("[RANK "), digits, lit("] ")));
    let (rest, level) = delimited((name, rank, lit("[")), level_letter, (lit("]"), gap)).parse(input)?;
    Ok((rest, prefix("trt-llm", level, None, None)))
}

/// `[INFO] `, and the `[INFO|file.py:157] DATE >> ` of transformers and LLaMA-Factory.
fn level_in_brackets(input: &str) -> Logged<'_> {
    let (rest, level) = preceded(lit("["), level_word).parse(input)?;
    if let Ok((rest, ())) = lit("] ")(rest) {
        return Ok((rest, prefix("", level, None, None)));
    }
    let (rest, (time, place)) = alt((
        (lit("|"), location, lit("] "), timestamp).map(|(_, place, _, time)| (time, place)),
        (lit("|"), timestamp, lit("] "), location).map(|(_, time, _, place)| (time, place)),
    ))
    .parse(rest)?;
    let (rest, _) = (lit(" >>"), gap).parse(rest)?;
    Ok((rest, prefix("transformers", level, Some(time), Some(place))))
}

/// `[titan] DATE - root - INFO - `.
fn named(input: &str) -> Logged<'_> {
    preceded((bracketed, lit(" ")), time_first).parse(input)
}

/// What parts the fields of a logging format: blanks around at most one `-`, `--`, `|` or `:`.
/// Says whether there was such a mark.
fn separator(input: &str) -> Parsed<'_, bool> {
    let mark = terminated(alt((lit("--"), lit("-"), lit("|"), lit(":"))), alt((lit(" "), eof.map(drop))));
    let marked = (opt(spaces), alt((mark, lit("|"), lit(":")))).map(|_| true);
    alt((marked, opt(alt((lit(" "), lit("\t")))).map(|_| false))).parse(input)
}

/// The many formats of Python's `logging`, loguru, Ray's driver, DeepSpeed and Hydra: a time,
/// perhaps a logger's name, a level, and perhaps a name or location.
fn time_first(input: &str) -> Logged<'_> {
    let (mut rest, time) = alt((timestamp, delimited(lit("["), timestamp, lit("]")))).parse(input)?;
    let tensorflow = (lit(": "), level_letter, spaces, location, lit("] "));
    if let Ok((rest, (_, level, _, place, _))) = { tensorflow }.parse(rest) {
        return Ok((rest, prefix("glog", level, Some(time), Some(place))));
    }
    let mut name = "";
    for _ in 0..4 {
        let (text, (marked, _)) = (separator, opt(spaces)).parse(rest)?;
        if let Ok((rest, level)) = alt((level_word, delimited(lit("["), level_word, lit("]")))).parse(text) {
            // With a time of its own, the level begins the next prefix.
            if (spaces, timestamp).parse(rest).is_ok() {
                break;
            }
            return after_level(rest, prefix(name, level, Some(time), None));
        }
        let (after, word) = alt((bracketed, recognize((logger_name, opt((lit(":"), digits)))))).parse(text)?;
        // A plain word between blanks is the message's own: `DATE CUDA ERROR`.
        if !marked && !text.starts_with('[') && word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            break;
        }
        (rest, name) = (after, word);
    }
    reject()
}

fn after_level<'a>(input: &'a str, mut found: Prefix<'a>) -> Logged<'a> {
    let (text, marked) = separator(input)?;
    let dash = || alt((lit(" - "), lit(" | "), terminated(lit(" -"), eof)));
    let qualified = recognize((field(|byte| is_path_byte(byte) || b":<>".contains(&byte)), peek(dash())));
    if let Ok((rest, place)) = terminated(location, (lit(" --"), gap)).parse(text) {
        found.component = Some("ray");
        found.location = Some(place);
        Ok((rest, found))
    } else if let Ok((rest, place)) = alt((
        terminated(bracketed.map_opt(|place| is_place(place).then_some(place)), gap),
        terminated(location, alt((dash(), lit(": "), lit("] ")))),
    ))
    .parse(text)
    {
        found.location = Some(place);
        Ok((rest, found))
    } else if let Ok((rest, name)) = terminated(qualified, dash()).parse(text)
        && marked
    {
        *(if is_place(name) { &mut found.location } else { &mut found.component }) = Some(name);
        Ok((rest, found))
    } else if let Ok((rest, name)) = terminated(logger_name, lit(": ")).parse(text)
        && found.component.is_none()
        && name.contains('.')
        && !name.bytes().any(|byte| byte.is_ascii_uppercase())
    {
        found.component = Some(name);
        Ok((rest, found))
    } else {
        Ok((text, found))
    }
}

/// pytest's `E   ` before each line of an exception.
fn pytest(input: &str) -> Logged<'_> {
    let (rest, _) = (lit("E"), alt((lit("   "), eof.map(drop)))).parse(input)?;
    Ok((rest, Prefix { component: Some("pytest"), ..Prefix::default() }))
}

/// `host:pid:tid [0] file.cc:160 NCCL WARN`. The file stays in the message: it names the transport.
fn nccl(input: &str) -> Logged<'_> {
    let (rest, (host, _, pid, _)) = (logger_name, lit(":"), number, (lit(":"), digits, spaces)).parse(input)?;
    let (rest, _) = opt((bracketed, spaces)).parse(rest)?;
    let (text, place) = opt(terminated(location, spaces)).parse(rest)?;
    let (_, level) = preceded(lit("NCCL "), level_word).parse(text)?;
    Ok((rest, Prefix { host: Some(host), pid: Some(pid), ..prefix("nccl", level, None, place) }))
}

/// `file.py:12: UserWarning: `.
fn python_warning(input: &str) -> Logged<'_> {
    let file = alt((recognize((lit("<"), field(|byte| byte != b'>'), lit(">"))), logger_name));
    let (rest, place) = terminated(recognize((file, lit(":"), digits)), lit(": ")).parse(input)?;
    match terminated(logger_name, lit(":")).parse(rest)? {
        (_, category) if category.ends_with("Warning") => {
            Ok((rest, prefix("warnings", Level::Warning, None, Some(place))))
        }
        _ => reject(),
    }
}
