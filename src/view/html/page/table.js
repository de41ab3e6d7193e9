// SPDX-License-Identifier: GPL-2.0
// Tables that sort and filter, and whose rows open.

const ROWS_AT_FIRST = 25;
const ROWS_AT_A_TIME = 250;
const BY_NAME = -1;

/** @param {Row} row @param {number} place in the row, or BY_NAME @returns {Value} */
function sortValue(row, place) {
	const value = place === BY_NAME ? data.names[row[0]] : row[1][place];

	return Array.isArray(value) ? value[1] : value;
}

/** @param {Table} table @param {number} place @returns {boolean} */
function sortsUpwards(table, place) {
	return place === BY_NAME || ['id', 'text'].includes(data.columns[table.columns[place]].kind);
}

/** @param {Table} table @returns {number[]} */
function defaultOrder(table) {
	return (table.order ?? []).map(id => table.columns.indexOf(id)).filter(place => place >= 0);
}

const collator = new Intl.Collator('en', { numeric: true });

/** The unknown comes last either way.
 * @param {Value} a @param {Value} b @param {boolean} upwards @returns {number} */
function compareValues(a, b, upwards) {
	if (a === null || b === null)
		return Number(a === null) - Number(b === null);

	const order = typeof a === 'string' ? collator.compare(a, String(b)) : a - Number(b);

	return upwards ? order : -order;
}

/** @param {Table} table @param {number} [first] @param {boolean} [upwards] @returns {Row[]} */
function sortedRows(table, first, upwards) {
	const keys = [...(first === undefined ? [] : [first]), ...defaultOrder(table)];

	return [...table.rows].sort((a, b) => {
		for (const [nth, key] of keys.entries()) {
			const order = compareValues(sortValue(a, key), sortValue(b, key), !nth && !!upwards);

			if (order)
				return order;
		}
		return 0;
	});
}

/** @param {Table} table @param {number} place @returns {string} */
function cellClass(table, place) {
	const group = data.columns[table.columns[place]].group;

	return place && group !== data.columns[table.columns[place - 1]].group ? 'first' : '';
}

/** "wait" and "hold", above their columns.
 * @param {Table} table @returns {Child} */
function groupRow(table) {
	const groups = table.columns.map(id => data.columns[id].group);
	const row = element('tr', { class: 'groups' }, element('td'));

	for (let from = 0, to = 0; from < groups.length; from = to) {
		while (to < groups.length && groups[to] === groups[from])
			to++;
		row.append(groups[from]
			? element('th', { colspan: to - from, scope: 'colgroup' }, element('span', {}, groups[from]))
			: element('td', { colspan: to - from }));
	}
	return groups.some(Boolean) && row;
}

class TableView {
	/** @param {Table} table */
	constructor(table) {
		this.table = table;
		/** @type {number | undefined} */
		this.key = defaultOrder(table)[0];
		this.upwards = false;
		this.filter = '';
		this.limit = ROWS_AT_FIRST;
		/** The rows that are open, with what they show.
		 * @type {Map<Row, HTMLElement>} */
		this.opened = new Map();
		/** @type {Map<Row, HTMLElement>} */
		this.buttons = new Map();
		/** @type {Map<number, HTMLElement>} */
		this.headings = new Map();
		this.body = element('tbody');
		this.foot = element('p', { class: 'foot' });

		const headings = element('tr', {}, this.heading(BY_NAME, table.noun, 'name'),
			...table.columns.map((id, place) =>
				this.heading(place, data.columns[id].heading, cellClass(table, place))));

		this.root = element('div', {},
			element('div', { class: 'scroller' },
				element('table', {}, element('thead', {}, groupRow(table), headings), this.body)),
			this.foot);
		this.draw();
	}

	/** @param {number} key @param {string} text @param {string} style @returns {HTMLElement} */
	heading(key, text, style) {
		const button = element('button', { type: 'button' }, text);
		const heading = element('th', { scope: 'col', class: style }, button);

		button.addEventListener('click', () => {
			this.upwards = key === this.key ? !this.upwards : sortsUpwards(this.table, key);
			this.key = key;
			this.draw();
		});
		this.headings.set(key, heading);
		return heading;
	}

	/** @param {Row} row @param {Detail} detail @returns {HTMLElement} */
	opener(row, detail) {
		const button = element('button', { type: 'button', 'aria-expanded': this.opened.has(row) },
			nameElement(row[0]));
		const step = (/** @type {number} */ by) => {
			const buttons = [...this.buttons.values()];

			buttons[buttons.indexOf(button) + by]?.focus();
		};

		button.addEventListener('click', () => {
			this.opened.get(row)?.remove();
			if (!this.opened.delete(row)) {
				const shown = element('tr', { class: 'opened' },
					element('td', { colspan: row[1].length + 1 }, detailElement(detail)));

				this.opened.set(row, shown);
				button.closest('tr')?.after(shown);
			}
			button.setAttribute('aria-expanded', String(this.opened.has(row)));
		});
		onKeys(button, { ArrowDown: () => step(1), ArrowUp: () => step(-1) });
		this.buttons.set(row, button);
		return button;
	}

	/** @param {Row} row @returns {HTMLElement} */
	line(row) {
		const name = row[2] ? this.opener(row, row[2]) : nameElement(row[0]);

		return element('tr', {}, element('th', { scope: 'row', class: 'name' }, name),
			...row[1].map((value, place) => element('td', { class: cellClass(this.table, place) },
				valueText(value, data.columns[this.table.columns[place]].kind))));
	}

	/** @param {number} count how many rows pass the filter @returns {void} */
	drawFoot(count) {
		const { rows, count: all, title } = this.table;
		const more = element('button', { type: 'button', class: 'more' },
			`Show ${countText(Math.min(count - this.limit, ROWS_AT_A_TIME))} more`);

		more.addEventListener('click', () => {
			const first = this.limit;

			this.limit += ROWS_AT_A_TIME;
			this.draw();
			([...this.buttons.values()][first] ?? this.foot.querySelector('button'))?.focus();
		});
		this.foot.replaceChildren(...(count > this.limit ? [more] : []));
		if (!count)
			this.foot.append('No name has that in it. ');
		if (rows.length < all)
			this.foot.append(title
				? `This page has the worst ${countText(rows.length)} of ${countText(all)} rows; ` +
					'splat --rows 0 puts in all.'
				: `… and ${countText(all - rows.length)} more`);
	}

	/** @returns {void} */
	draw() {
		const rows = sortedRows(this.table, this.key, this.upwards)
			.filter(row => data.names[row[0]].toLowerCase().includes(this.filter));

		for (const [key, heading] of this.headings)
			heading.setAttribute('aria-sort',
				key !== this.key ? 'none' : this.upwards ? 'ascending' : 'descending');
		this.buttons.clear();
		this.body.replaceChildren();
		for (const row of rows.slice(0, this.limit)) {
			const detail = this.opened.get(row);

			this.body.append(this.line(row), ...(detail ? [detail] : []));
		}
		this.drawFoot(rows.length);
	}

	/** @param {string} text @returns {void} */
	setFilter(text) {
		this.filter = text.trim().toLowerCase();
		this.draw();
	}

	/** Opens one of the worst rows, and goes there.
	 * @param {Row} row @returns {void} */
	reveal(row) {
		this.key = defaultOrder(this.table)[0];
		this.upwards = false;
		this.draw();
		if (!this.opened.has(row))
			this.buttons.get(row)?.click();
		this.buttons.get(row)?.focus();
		this.buttons.get(row)?.scrollIntoView();
	}
}
