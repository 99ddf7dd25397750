//! `vdiag completions SHELL` and `vdiag man`, both generated from clap's definitions.

use std::io::{self, Write};

use clap::{Arg, Command};
use clap_mangen::Man;

use super::options::{Status, print};

pub fn completions(shell: clap_complete::Shell, mut cli: Command) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "vdiag", &mut script);
    print(script)?;
    Ok(Status::Clean)
}

/// Puts every subcommand on one page; clap_mangen would link to a page for each.
pub fn man(cli: &Command) -> anyhow::Result<Status> {
    let mut page = Vec::new();
    let man = Man::new(cli.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS\nEach also takes the common options.")?;
    // A subcommand's arguments can refer to global ones, so clap needs those too, hidden.
    let common: Vec<Arg> =
        cli.get_arguments().filter(|arg| arg.is_global_set()).map(|arg| arg.clone().hide(true)).collect();
    describe_commands(cli, "vdiag", &common, &mut page)?;
    man.render_extra_section(&mut page)?;
    man.render_version_section(&mut page)?;
    print(page)?;
    Ok(Status::Clean)
}

fn describe_commands(parent: &Command, path: &str, common: &[Arg], page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &path, common, page)?;
            continue;
        }
        let man = Man::new(command.clone().bin_name(&path).args(common).disable_help_flag(true));
        writeln!(page, ".SS \"{path}\"")?;
        for section in [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section] {
            let mut text = Vec::new();
            section(&man, &mut text)?;
            // Turn section headings (`.SH`) into paragraph breaks.
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                page.extend(if line.starts_with(b".SH") { b".PP\n" } else { line });
            }
        }
    }
    Ok(())
}
