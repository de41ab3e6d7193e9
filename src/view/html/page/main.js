// SPDX-License-Identifier: GPL-2.0
// The page as a whole: the answer first, then the timeline, the tables and the graphs.

class TabsView {
	constructor() {
		/** @type {TableView[]} */
		this.views = [];
		this.current = 0;
		this.panel = element('div', { role: 'tabpanel' });
		this.search = element('input', { type: 'search', placeholder: 'Filter by name',
			'aria-label': 'Filter by name' });
		this.tabs = data.tables.map((table, index) => {
			const tab = element('button', { type: 'button', role: 'tab' }, table.title,
				element('span', { class: 'hint' }, countText(table.count)));

			tab.addEventListener('click', () => this.show(index));
			return tab;
		});

		const list = element('div', { role: 'tablist' }, ...this.tabs);

		onKeys(list, { ArrowLeft: () => this.step(-1), ArrowRight: () => this.step(1) });
		this.search.addEventListener('input', () => this.show(this.current));
		this.root = element('div', {}, element('div', { class: 'bar' }, list, this.search), this.panel);
		this.show(Math.max(data.tables.findIndex(table => table.is_first), 0));
	}

	/** @param {number} index @returns {void} */
	show(index) {
		const table = data.tables[index];

		this.current = index;
		this.tabs.forEach((tab, nth) => {
			tab.setAttribute('aria-selected', String(nth === index));
			tab.tabIndex = nth === index ? 0 : -1;
		});
		this.panel.setAttribute('aria-label', table.title ?? '');
		if (!table.rows.length) {
			this.panel.replaceChildren(element('p', { class: 'foot' }, table.remark ?? 'None.'));
			return;
		}
		this.views[index] = this.views[index] ?? new TableView(table);
		this.views[index].setFilter(this.search.value);
		this.panel.replaceChildren(this.views[index].root);
	}

	/** @param {number} by @returns {void} */
	step(by) {
		this.show((this.current + by + this.tabs.length) % this.tabs.length);
		this.tabs[this.current].focus();
	}

	/** @param {Row} row of the first table @returns {void} */
	reveal(row) {
		this.search.value = '';
		this.show(0);
		this.views[0].reveal(row);
	}
}

/** @param {Row} row @param {TabsView} tabs @returns {HTMLElement} */
function findingElement(row, tabs) {
	const link = element('button', { type: 'button', class: 'link' }, nameElement(row[0]));

	link.addEventListener('click', () => tabs.reveal(row));
	return element('li', {}, element('h3', {}, link), ...reasonElements(row[2] ?? {}));
}

/** Light or dark follows the system until the reader chooses.
 * @returns {HTMLElement} */
function themeButton() {
	const button = element('button', { type: 'button', class: 'more' }, 'Light / dark');
	const root = document.documentElement;

	root.classList.toggle('dark', matchMedia('(prefers-color-scheme: dark)').matches);
	matchMedia('(prefers-color-scheme: dark)').addEventListener('change',
		event => root.classList.toggle('dark', event.matches));
	button.addEventListener('click', () => root.classList.toggle('dark'));
	return button;
}

/** @param {string} id @param {string} title @param {Child[]} children @returns {HTMLElement} */
function section(id, title, ...children) {
	return element('section', { id }, element('h2', {}, title), ...children);
}

/** @returns {void} */
function drawPage() {
	const tabs = new TabsView();
	const findings = sortedRows(data.tables[0]).slice(0, data.findings);
	const { graphs, timeline } = data;

	document.getElementById('page')?.replaceWith(element('main', { id: 'page' },
		element('header', {},
			element('h1', {}, data.command, ' ', element('code', {}, data.subject)), themeButton()),
		element('section', { id: 'summary', 'aria-label': 'Summary' },
			element('p', { class: 'facts' }, data.facts),
			...data.notes.map(note => element('p', { class: note.alert ? 'note alert' : 'note' }, note.text)),
			printedText(data.alarms),
			element('ol', { class: 'findings' }, ...findings.map(row => findingElement(row, tabs))),
			printedText(data.postscript)),
		timeline && section('timeline', 'Around the longest wait', new TimelineView(timeline).root,
			timeline.text && element('details', {},
				element('summary', {}, 'Who held the lock, and what they did'), printedText(timeline.text))),
		section('tables', 'Tables', tabs.root),
		!!graphs?.histograms?.length && section('graphs', 'All locks together', ...graphElements(graphs))));
}

drawPage();
