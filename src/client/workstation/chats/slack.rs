//! Parses Slack's export. A conversation is either one thread, or a channel's messages outside threads on one
//! day.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::file_tree::{FileTree, file_name, stem};
use super::{
    ASSISTANT, Chat, ChatReader, Turn, USER, first_text, items, parse_time, text_of, title_from_text,
};

/// The files that list channels. Only the first one lists public channels.
pub(super) const CHANNEL_LISTS: [&str; 4] = ["channels.json", "groups.json", "mpims.json", "dms.json"];
const MESSAGE_SUBTYPES: [&str; 4] = ["bot_message", "thread_broadcast", "me_message", "file_share"];

/// The display names of users and channels, by id.
#[derive(Default)]
struct Names(HashMap<String, String>);

pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, lists: &[String]) -> Result<()> {
    let mut names = Names::default();
    let mut channels = Vec::new();
    for list in tree.names(|name| matches!(file_name(name), "users.json" | "org_users.json")) {
        for_each_record(reader, tree, &list, "id", |user| {
            names.0.extend(name_of(&user).map(|it| (text_of(&user["id"]), it.into())))
        })?;
    }
    for list in lists {
        for_each_record(reader, tree, list, "id", |channel| {
            let (id, name) = (text_of(&channel["id"]), first_text([&channel["name"], &channel["id"]]));
            let name = String::from_iter(name.unwrap_or_default().nfc());
            let folder = format!("{}{name}/", &list[..list.len() - file_name(list).len()]);
            names.0.insert(id.clone(), name.clone());
            channels.push((
                id,
                name,
                folder,
                file_name(list) != CHANNEL_LISTS[0] || channel["is_private"] == true,
            ));
        })?;
    }
    for (channel, name, folder, is_private) in channels {
        // Messages are grouped by their thread's timestamp or else their day, and sorted by time within each
        // group.
        let mut groups = BTreeMap::<String, BTreeMap<_, Turn>>::new();
        for day in tree
            .names(|it| it.strip_prefix(&folder).is_some_and(|it| it.ends_with(".json") && !it.contains('/')))
        {
            let mut without_time = 0;
            for_each_record(reader, tree, &day, "ts", |message| {
                let Some(turn) = names.parse_turn(&channel, &message) else { return without_time += 1 };
                let group = first_text([&message["thread_ts"]]).unwrap_or(stem(&day));
                if message["subtype"].as_str().is_none_or(|it| MESSAGE_SUBTYPES.contains(&it))
                    && !turn.text.is_empty()
                {
                    groups.entry(group.to_owned()).or_default().insert((turn.said_at, turn.id.clone()), turn);
                }
            })?;
            reader.problems.unreadable += without_time;
        }
        for (group, turns) in groups {
            let turns = Vec::from_iter(turns.into_values());
            let is_a_thread = group.parse::<f64>().is_ok();
            let about = if is_a_thread { &title_from_text(&turns[0].text) } else { &group };
            let id = format!("{channel}-{group}");
            let title = format!("#{name}: {about}");
            reader.emit(Chat { id, title, is_private, turns, ..Chat::default() })?;
        }
    }
    Ok(())
}

/// Calls `take` with each object in a file. `key` is a field that every wanted object has, by which reading
/// resumes after damaged JSON.
fn for_each_record(
    reader: &mut ChatReader,
    tree: &mut FileTree,
    name: &str,
    key: &str,
    mut take: impl FnMut(Value),
) -> Result<()> {
    reader.for_each_object(tree, name, &[key], |_, record| {
        take(record);
        Ok(())
    })
}

fn name_of(user: &Value) -> Option<&str> {
    let profile = user.get("profile").unwrap_or(user);
    first_text([&profile["display_name"], &user["real_name"], &profile["real_name"], &user["name"]])
}

impl Names {
    /// Converts a message into a turn. Returns `None` if it has no valid timestamp.
    fn parse_turn(&self, channel: &str, message: &Value) -> Option<Turn> {
        let ts = message["ts"].as_str().filter(|ts| ts.parse::<f64>().is_ok())?;
        let user = text_of(&message["user"]);
        let listed = self.0.get(&user).map(String::as_str).or(name_of(&message["user_profile"]));
        let of_a_bot = first_text([
            &message["username"],
            &message["bot_profile"]["name"],
            &message["user"],
            &message["bot_id"],
        ]);
        let attached =
            items(&message["attachments"]).filter_map(|it| first_text([&it["text"], &it["fallback"]]));
        let text =
            first_text([&message["text"]]).map_or_else(|| Vec::from_iter(attached).join("\n\n"), Into::into);
        Some(Turn {
            occasion: super::Occasion::Message,
            line: 0,
            id: Some(format!("{channel}-{ts}")),
            role: if message["bot_id"].is_string() { ASSISTANT } else { USER },
            speaker: Some(listed.or(of_a_bot).unwrap_or("unknown").to_owned()),
            text: self.strip_markup(&text).trim().to_owned(),
            said_at: Some(parse_time(&message["ts"])?),
        })
    }

    fn strip_markup(&self, text: &str) -> String {
        static MARKUP: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"<([@#!]?)([^<>|\s]+)(?:\|([^<>]*))?>").expect("it is valid"));
        let rewrite = |found: &Captures| {
            let target = &found[2];
            let label = found.get(3).map(|it| it.as_str()).filter(|it| !it.is_empty());
            // A file's URL may have a Slack token in its query string, which is then dropped.
            let address =
                target.split_once('?').filter(|(_, query)| query.contains("xox")).map_or(target, |it| it.0);
            match (&found[1], label) {
                (sign @ ("@" | "#"), _) => {
                    format!("{sign}{}", self.0.get(target).map(String::as_str).or(label).unwrap_or(target))
                }
                ("!", Some(label)) if target.contains('^') => label.to_owned(),
                ("!", _) => format!("@{target}"),
                (_, Some(label)) => format!("{label} ({address})"),
                (_, None) => address.to_owned(),
            }
        };
        MARKUP.replace_all(text, rewrite).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    }
}
