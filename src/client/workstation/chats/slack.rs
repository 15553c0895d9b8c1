//! Slack's export. A conversation is a thread, or what was said outside threads on one day.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::tree::{Tree, file_name, stem};
use super::{ASSISTANT, Chat, Reading, Turn, USER, first_text, items, opening, text_of, time_of};

/// Only the first is of public channels.
pub(super) const LISTS: [&str; 4] = ["channels.json", "groups.json", "mpims.json", "dms.json"];
const SPOKEN: [&str; 4] = ["bot_message", "thread_broadcast", "me_message", "file_share"];

/// Of people and channels, by id.
#[derive(Default)]
struct Names(HashMap<String, String>);

pub(super) fn read(reading: &mut Reading, tree: &mut Tree, lists: &[String]) -> Result<()> {
    let (mut names, mut channels) = (Names::default(), Vec::new());
    for list in tree.names(|name| matches!(file_name(name), "users.json" | "org_users.json")) {
        each(reading, tree, (&list, "id"), |user| {
            names.0.extend(name_of(&user).map(|it| (text_of(&user["id"]), it.into())))
        })?;
    }
    for list in lists {
        each(reading, tree, (list, "id"), |channel| {
            let (id, name) = (text_of(&channel["id"]), first_text([&channel["name"], &channel["id"]]));
            let name = String::from_iter(name.unwrap_or_default().nfc());
            let folder = format!("{}{name}/", &list[..list.len() - file_name(list).len()]);
            names.0.insert(id.clone(), name.clone());
            channels.push((id, name, folder, file_name(list) != LISTS[0] || channel["is_private"] == true));
        })?;
    }
    for (channel, name, folder, is_private) in channels {
        // By the thread's time or the day, and then by their own times.
        let mut groups = BTreeMap::<String, BTreeMap<_, Turn>>::new();
        for day in tree
            .names(|it| it.strip_prefix(&folder).is_some_and(|it| it.ends_with(".json") && !it.contains('/')))
        {
            let mut timeless = 0;
            each(reading, tree, (&day, "ts"), |message| {
                let Some(turn) = names.turn(&channel, &message) else { return timeless += 1 };
                let group = first_text([&message["thread_ts"]]).unwrap_or(stem(&day));
                if message["subtype"].as_str().is_none_or(|it| SPOKEN.contains(&it)) && !turn.text.is_empty()
                {
                    groups.entry(group.to_owned()).or_default().insert((turn.said_at, turn.id.clone()), turn);
                }
            })?;
            reading.tally.unreadable += timeless;
        }
        for (group, turns) in groups {
            let turns = Vec::from_iter(turns.into_values());
            let is_a_thread = group.parse::<f64>().is_ok();
            let about = if is_a_thread { &opening(&turns[0].text) } else { &group };
            let (id, title) = (format!("{channel}-{group}"), format!("#{name}: {about}"));
            reading.hand_over(Chat { id, title, is_private, turns, ..Chat::default() })?;
        }
    }
    Ok(())
}

/// The objects that matter all have `key`.
fn each(
    reading: &mut Reading,
    tree: &mut Tree,
    (name, key): (&str, &str),
    mut take: impl FnMut(Value),
) -> Result<()> {
    reading.each_object(tree, name, &[key], |_, record| {
        take(record);
        Ok(())
    })
}

fn name_of(user: &Value) -> Option<&str> {
    let profile = user.get("profile").unwrap_or(user);
    first_text([&profile["display_name"], &user["real_name"], &profile["real_name"], &user["name"]])
}

impl Names {
    /// `None` if it has no valid time.
    fn turn(&self, channel: &str, message: &Value) -> Option<Turn> {
        let (ts, user) =
            (message["ts"].as_str().filter(|ts| ts.parse::<f64>().is_ok())?, text_of(&message["user"]));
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
            line: 0,
            id: Some(format!("{channel}-{ts}")),
            role: if message["bot_id"].is_string() { ASSISTANT } else { USER },
            speaker: Some(listed.or(of_a_bot).unwrap_or("unknown").to_owned()),
            text: self.plain(&text).trim().to_owned(),
            said_at: Some(time_of(&message["ts"])?),
        })
    }

    fn plain(&self, text: &str) -> String {
        static MARKUP: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"<([@#!]?)([^<>|\s]+)(?:\|([^<>]*))?>").expect("it is valid"));
        let rewrite = |found: &Captures| {
            let (target, label) = (&found[2], found.get(3).map(|it| it.as_str()).filter(|it| !it.is_empty()));
            // The address of a file may hold a token.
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
