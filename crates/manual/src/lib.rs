//! Writes a program's man pages and shell completions from its command-line definition.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

/// Fills `share`, a folder such as `/usr/local/share`. Each subcommand has a page of its own.
pub fn write(mut command: Command, section: u8, share: &Path) -> io::Result<()> {
    let name = command.get_name().to_owned();
    for (shell, path) in [
        (Shell::Bash, format!("bash-completion/completions/{name}")),
        (Shell::Zsh, format!("zsh/site-functions/_{name}")),
        (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), &name, &mut script);
        save(&share.join(path), &script)?;
    }
    let source = format!("{name} {}", command.get_version().unwrap_or_default());
    command = command.disable_help_subcommand(true);
    command.build();
    write_pages(&command, section, &source, &share.join(format!("man/man{section}")))
}

fn write_pages(command: &Command, section: u8, source: &str, folder: &Path) -> io::Result<()> {
    let page = Man::new(command.clone()).section(section.to_string()).source(source);
    let mut text = Vec::new();
    page.render(&mut text)?;
    save(&folder.join(page.get_filename()), &text)?;
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_pages(inner, section, source, folder))
}

fn save(path: &Path, contents: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, contents))
        .map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        })
}
