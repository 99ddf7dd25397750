//! Secrets that have no name, but are given to a command that logs in.

use std::ops::Range;

use super::{
    names::{is_among, words_of},
    secret::Secret,
    table::TABLE,
    values,
};

/// How much of a command is searched.
const MAX_COMMAND: usize = 4096;
const MAX_WORDS: usize = 32;
/// How far before `login` its program's name is looked for.
const MAX_LEAD: usize = 48;
/// Programs whose `login` takes the secret as its argument. The others take a registry or a user there.
const TAKE_A_KEY: &str = "wandb vault swanlab comet clearml modelscope";

/// The secrets of the command whose name, or `login`, is at `word`.
pub fn secrets_after(text: &str, word: Range<usize>) -> Vec<Secret> {
    let command = &text[word.clone()];
    let Some(flags) = TABLE.password_flags.get(command) else { return Vec::new() };
    let earliest = text.ceil_char_boundary(word.start.saturating_sub(MAX_COMMAND));
    let line = text[earliest..word.start].rsplit('\n').next().unwrap_or_default();
    let lead = &line[line.ceil_char_boundary(line.len().saturating_sub(MAX_LEAD))..];
    let owners = words_of(lead.rsplit(['|', ';', '&']).next().unwrap_or_default());
    let owner = owners.iter().rev().take(3).find(|owner| is_among(TAKE_A_KEY, owner));
    let name = owner.map_or("PASSWORD".to_owned(), |owner| format!("{owner}_API_KEY"));
    let arguments = arguments(text, word.end);
    let written = |index: usize| arguments.get(index).map_or("", |argument| &text[argument.clone()]);
    let mut found = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let previous = index.checked_sub(1).map_or("", written);
        let attached = |flag: &&str| flag.len() == 2 && written(index).len() > 2 && written(index).starts_with(*flag);
        let is_positional = command == "login" && !written(index).starts_with('-');
        if flags.split(' ').any(|flag| flag == previous) && command != "mysql" || previous == "<<<" {
            found.push(argument.clone());
        } else if flags.split(' ').any(|flag| attached(&flag)) {
            let skipped = 2 + usize::from(written(index)[2..].starts_with('='));
            found.push(unquoted(text, argument.start + skipped..argument.end));
        } else if is_positional && !["-u", "--username", "--host"].contains(&previous) {
            let is_call = text[word.end..].starts_with('(');
            let keyword = written(index).strip_prefix("key=").filter(|_| is_call);
            let value =
                keyword.map_or(argument.clone(), |value| unquoted(text, argument.end - value.len()..argument.end));
            let (key, is_last) = (&text[value.clone()], index + 1 == arguments.len());
            let is_key = match is_call {
                true => text[..value.start].ends_with(['"', '\'']) && (is_last || keyword.is_some()),
                false if owner.is_some() => values::is_unlike_a_word(key) || (is_last && key.len() >= 10),
                false => values::looks_generated(key),
            };
            let is_address =
                key.contains("://") || key.contains(['.', '`', '(', '[']) || key.trim_end_matches('=').contains('=');
            found.extend((is_key && !is_address).then_some(value));
        }
        if command == "sshpass" && !found.is_empty() {
            break;
        }
    }
    if flags.starts_with("-u") {
        let password = |pair: Range<usize>| Some(pair.start + text[pair.clone()].find([':', ','])? + 1..pair.end);
        found = found.into_iter().filter_map(password).collect();
    }
    if command == "login" {
        found.extend(piped(text, word.start - line.len()..word.start));
    }
    found.retain(|span| !values::is_placeholder(&text[span.clone()]) && !values::is_prose(&text[span.clone()]));
    found.into_iter().map(|span| Secret::new(span, &name)).collect()
}

/// What `echo … |` hands to the command that ends `line`.
fn piped(text: &str, line: Range<usize>) -> Option<Range<usize>> {
    let (source, _) = text[line.clone()].rsplit_once('|')?;
    let echo = ["echo ", "printf "].iter().filter_map(|echo| Some(source.rfind(echo)? + echo.len())).max()?;
    // In a longer pipeline the last word is another command's.
    arguments(&text[..line.start + source.len()], line.start + echo).pop().filter(|_| !source[echo..].contains('|'))
}

fn unquoted(text: &str, word: Range<usize>) -> Range<usize> {
    let written = &text[word.clone()];
    let is_quoted = written.len() > 1 && ['"', '\''].iter().any(|&q| written.starts_with(q) && written.ends_with(q));
    if is_quoted { word.start + 1..word.end - 1 } else { word }
}

/// The words from `from` to the command's end, without their quotes. They may be items of a Python list.
fn arguments(text: &str, from: usize) -> Vec<Range<usize>> {
    let in_code = text[from..].starts_with(['"', '\'', '(']);
    if !in_code && !text[from..].starts_with(' ') && !text[..from].ends_with(' ') {
        return Vec::new();
    }
    let from = from + usize::from(in_code && !text[..from].ends_with(' '));
    let limit = text.floor_char_boundary(from + MAX_COMMAND);
    let (mut words, mut start, mut quote, mut end) = (Vec::new(), None, None, limit);
    for (at, c) in text[from..limit].char_indices().map(|(offset, c)| (from + offset, c)) {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_continued = (c == '\\' && after.starts_with('\n')) || (c == '\n' && before.ends_with('\\'));
        let opens = start.is_none() || after.starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_operator = ";&|".contains(c) && !after.starts_with(|c: char| c.is_ascii_alphanumeric());
        let ends_command = is_operator || "\n\"'".contains(c) || (in_code && ")]".contains(c));
        match quote {
            None if words.len() == MAX_WORDS => break,
            Some(open) => quote = Some(open).filter(|&open| open != c),
            None if is_continued || c == ' ' || c == '\t' || (in_code && c == ',') => {
                words.extend(start.take().map(|start| unquoted(text, start..at)));
            }
            None if (c == '"' || c == '\'') && opens => (quote, start) = (Some(c), start.or(Some(at))),
            None if ends_command || (c == '#' && start.is_none()) => {
                end = at;
                break;
            }
            None => start = start.or(Some(at)),
        }
    }
    words.extend(start.filter(|_| quote.is_none()).map(|start| unquoted(text, start..end)));
    words
}
