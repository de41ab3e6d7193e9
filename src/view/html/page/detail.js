// SPDX-License-Identifier: GPL-2.0
// Why a lock was waited for, and all that its row opens into.

/** @param {Array<[string, number]>} causes @returns {HTMLElement} */
function causesElement(causes) {
	const whole = causes.reduce((sum, [, ns]) => sum + ns, 0);
	const bar = element('div', { class: 'causes', 'aria-hidden': true });
	const legend = element('ul', { class: 'legend' });

	for (const [words, ns] of causes) {
		const part = element('i', { 'data-cause': words });

		part.style.width = `${100 * ns / whole}%`;
		bar.append(part);
		legend.append(element('li', {}, element('i', { 'data-cause': words }),
			`${words} ${shareText(1e6 * ns / whole)}`));
	}
	return element('div', {}, bar, legend);
}

/** The part of a detail that the summary shows too.
 * @param {Detail} detail @returns {Child[]} */
function reasonElements({ headline, verdict, fix, causes, bars, leaders }) {
	return [
		headline && element('p', { class: 'headline' }, headline),
		verdict && element('p', { class: 'verdict' }, verdict),
		fix && element('p', {}, fix),
		causes && causesElement(causes),
		bars && barsElement(bars.map(([label, ns]) => [label, timeText(ns), ns]), 'waits'),
		leaders && element('dl', {}, ...leaders.flatMap(([topic, share, name]) => [
			element('dt', {}, topic),
			element('dd', {}, nameElement(name), element('span', { class: 'hint' }, shareText(share))),
		])),
	];
}

/** @param {Array<[string, string, number]>} rows a label, a figure and its size
 * @param {string} style @returns {HTMLElement} */
function barsElement(rows, style) {
	const most = Math.max(...rows.map(row => row[2]), 1);

	return element('div', { class: 'histogram' }, ...rows.flatMap(([label, figure, size]) => [
		element('span', {}, label), element('span', {}, figure),
		element('div', {}, place(element('i', { class: size ? style : '' }), 0, size / most)),
	]));
}

/** Empty buckets keep their place, so that the scale is even. Only zero stands apart.
 * @param {Histogram} histogram @returns {HTMLElement} */
function histogramElement({ title, buckets }) {
	const counts = new Map(buckets);
	const starts = counts.has(0) ? [0] : [];
	const last = buckets[buckets.length - 1][0];

	for (let from = buckets[starts.length]?.[0]; from <= last; from *= 2)
		starts.push(from);
	return element('figure', {}, element('figcaption', {}, title), barsElement(starts.map(from => {
		const count = counts.get(from) ?? 0;

		return [from ? `${timeText(from)} – ${timeText(2 * from)}` : '0', countText(count), count];
	}), title.toLowerCase()));
}

/** @param {Detail} detail @returns {Child[]} */
function graphElements({ histograms, flames }) {
	return [
		...(flames ?? []).map(flame => new FlameView(flame).root),
		element('div', { class: 'pair' }, ...(histograms ?? []).map(histogramElement)),
	];
}

/** @param {Detail} detail @returns {HTMLElement} */
function detailElement(detail) {
	return element('div', { class: 'detail' },
		detail.title !== undefined && element('p', {}, nameElement(detail.title)),
		...reasonElements(detail), printedText(detail.text),
		...(detail.tables ?? []).map(table => new TableView(table).root),
		...graphElements(detail));
}
