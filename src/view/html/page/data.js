// SPDX-License-Identifier: GPL-2.0
// The data that splat writes into the page, and its figures as people read them.
'use strict';

/**
 * A Name is a place in Data.names. Times are nanoseconds, and shares parts per million.
 * @typedef {number} Name
 * @typedef {'count' | 'time' | 'share' | 'change' | 'id' | 'text'} Kind
 * @typedef {{group: ?string, heading: string, kind: Kind}} Column
 * @typedef {number | string | null} Value null is unknown; a change is [text, size]
 * @typedef {[Name, Array<Value | [string, number]>, Detail?]} Row
 *
 * @typedef {object} Table
 * @property {string} noun the heading of the names
 * @property {number} count how many rows there were, of which some may have been left out
 * @property {number[]} columns places in Data.columns
 * @property {Row[]} rows
 * @property {string} [title]
 * @property {boolean} [is_first] its tab is the one to show at first
 * @property {number[]} [order] the columns to sort by at first, which also break ties
 * @property {?string} [remark] why it is empty
 *
 * @typedef {{title: string, buckets: Array<[number, number]>}} Histogram from, count; powers of two
 *
 * @typedef {object} Flame
 * @property {string} title
 * @property {Array<[number, number]>} chains a place in Data.stacks, and its wait
 * @property {number} rest_ns of the chains that were left out
 * @property {number} handoff_ns
 *
 * @typedef {object} Detail
 * @property {Name} [title]
 * @property {string} [headline]
 * @property {?string} [verdict]
 * @property {?string} [fix]
 * @property {Array<[string, number]>} [causes] longest first
 * @property {Array<[string, number]>} [bars] times to compare
 * @property {Array<[string, number, Name]>} [leaders] a topic, a share and a site
 * @property {string} [text] as splat prints it
 * @property {Table[]} [tables]
 * @property {Histogram[]} [histograms]
 * @property {Flame[]} [flames]
 *
 * Lane, start, end, duration, flags, lock, site; and the lane and time of the release that ended it.
 * @typedef {[number, number, number, number, number, Name, Name, number?, number?]} Span
 *
 * @typedef {object} Timeline
 * @property {number} from_ns since the start of the run; the spans' times count from here
 * @property {number} length_ns
 * @property {number} shortest_ns shorter spans were left out
 * @property {number} left_out how many more were
 * @property {boolean} sees_holds
 * @property {Span[]} spans the first is the longest wait
 * @property {Name[]} lanes
 * @property {string} text
 *
 * @typedef {object} Data
 * @property {string} command
 * @property {string} subject
 * @property {string} facts lines
 * @property {Array<{text: string, alert: boolean}>} notes
 * @property {string} [alarms] as splat prints them
 * @property {number} findings how many of the first table's rows make up the summary
 * @property {string} [postscript] as splat prints it
 * @property {Column[]} columns
 * @property {Table[]} tables
 * @property {Detail} [graphs] of all locks together
 * @property {Timeline} [timeline]
 * @property {string[]} names
 * @property {Name[][]} stacks outermost frame first
 */

/** @type {Data} */
const data = JSON.parse(document.getElementById('data')?.textContent ?? '');

const SPAN_HOLD = 1, SPAN_READ = 2, SPAN_FAILED = 4, SPAN_OPEN = 8, SPAN_SAME_LOCK = 16;

/** Three digits, as in splat's text.
 * @param {number} ns @returns {string} */
function timeText(ns) {
	if (!ns)
		return '0';

	const units = ['ns', 'µs', 'ms', 's'];
	let unit = 0;

	for (; unit < units.length - 1 && ns >= 999.5; unit++)
		ns /= 1000;
	return `${ns.toFixed(unit ? Number(ns < 99.95) + Number(ns < 9.995) : 0)} ${units[unit]}`;
}

/** What is not zero never reads as zero.
 * @param {number} ppm @returns {string} */
function shareText(ppm) {
	return ppm && ppm < 500 ? '<0.1%' : `${(ppm / 1e4).toFixed(1)}%`;
}

/** @param {number} count @returns {string} */
function countText(count) {
	return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {Value | [string, number]} value @param {Kind} kind @returns {string} */
function valueText(value, kind) {
	if (value === null)
		return '–';
	if (typeof value !== 'number')
		return Array.isArray(value) ? value[0] : value;
	if (kind === 'time')
		return timeText(value);
	if (kind === 'share')
		return shareText(value);
	return kind === 'count' ? countText(value) : String(value);
}
