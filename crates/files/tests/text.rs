//! Encodings, line ends and limits.

use std::io::{self, Read};

fn lines_of(source: impl Read) -> Vec<String> {
    let mut lines = Vec::new();
    let take = |line: Result<&str, _>| {
        lines.push(line.unwrap_or("(long)").to_owned());
        Ok(())
    };
    pqdns_files::read_lines(source, 16, take).unwrap();
    lines
}

#[test]
fn a_long_line_is_passed_over_and_its_neighbours_are_kept() {
    for end in ["\n", "\r\n", "\r"] {
        for len in [(1 << 20) + 4, (2 << 20) + 5, 3 << 20] {
            let text = format!("first{end}{}{end}last", "x".repeat(len));
            assert_eq!(lines_of(text.as_bytes()), ["first", "(long)", "last"]);
        }
    }
    let text = format!("\u{feff}{}\r\nlast", "x".repeat(2 << 20));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(lines_of(&utf16[..]), ["(long)", "last"]);
}

#[test]
fn short_lines_are_kept_whatever_ends_them() {
    for end in ["\r", "\r\n"] {
        let lines = lines_of(format!("a.example{end}").repeat(200_000).as_bytes());
        assert_eq!(lines, vec!["a.example"; 200_000]);
    }
}

#[test]
fn an_endless_line_is_refused_long_before_the_files_own_limit() {
    let error = pqdns_files::read_in_pieces(io::repeat(b'x'), 1 << 20, |_| ()).unwrap_err();
    assert_eq!(error.to_string(), "a line is longer than 16 MiB");
}

#[test]
fn every_released_encoding_gives_the_same_lines() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        for text in ["# Список\r\nbücher", "\u{feff}# Список\r\n\u{feff}bücher\r\n"] {
            assert_eq!(lines_of(&encode(text)[..]), ["# Список", "bücher"]);
        }
    }
    assert_eq!(lines_of(&b"\xff\xfea\0\n"[..]), ["a"]);
    assert_eq!(lines_of(&b"b\xfccher\nb\xc3\xbccher"[..]), ["bücher", "bücher"]);
    assert_eq!(lines_of(&b"\xef\xbb\xbfa\nb\xfccher"[..]), ["a", "bücher"]);
}

#[test]
fn a_crlf_that_arrives_in_two_reads_is_one_line_end() {
    let source = b"first\r".chain(&b"\n"[..]).chain(&b"\nlast"[..]);
    assert_eq!(lines_of(source), ["first", "", "last"]);
}

#[test]
fn a_source_may_reach_its_limit_but_not_pass_it() {
    let read = |len| pqdns_files::read_in_pieces(io::repeat(b'\n').take(len), 1, |_| ());
    read(1 << 20).unwrap();
    assert_eq!(read((1 << 20) + 1).unwrap_err().to_string(), "it is larger than 1 MiB");
}
