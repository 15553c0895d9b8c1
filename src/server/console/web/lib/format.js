// Numbers, times and names as people read them.

import { h } from "./dom.js";

const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];
const LONGEST_RELATIVE_SECS = 14 * 86_400;

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} one */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(count || 1) / 10));
  return `${number(Math.round((count / 1024 ** power) * 10) / 10)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string} name */
export const words = (name) => name.replaceAll(/[_-]/g, " ");

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text @param {number} length */
export function shortened(text, length) {
  const letters = [...text];
  return letters.length > length
    ? `${letters
        .slice(0, length - 1)
        .join("")
        .trimEnd()}…`
    : text;
}

/** @param {string | number} time RFC 3339, or Unix seconds. */
export function when(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  if (Number.isNaN(date.getTime())) return h("time", time);
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, relative(date));
}

/** @param {Date} date */
function relative(date) {
  const seconds = (date.getTime() - Date.now()) / 1000;
  if (Math.abs(seconds) > LONGEST_RELATIVE_SECS)
    return date.toLocaleDateString("en", { dateStyle: "medium" });
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? RELATIVE.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
}

/** Keeps "just now" true on a page that stays open. */
export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) {
    if (time.dateTime) time.textContent = relative(new Date(time.dateTime));
  }
}
