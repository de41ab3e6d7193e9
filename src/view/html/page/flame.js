// SPDX-License-Identifier: GPL-2.0
// Flame graphs, drawn from the outermost frame downwards. A frame's width is its wait.

/** Narrower frames are drawn once a zoom has widened them. */
const NARROWEST_FRAME = 0.002;
const NARROWEST_LABEL = 0.025;
const FLAME_HUES = 5;

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {number} ns
 * @property {?FlameNode} parent
 * @property {Map<string, FlameNode>} children
 */

/** @param {Flame} flame @returns {FlameNode} */
function flameTree(flame) {
	/** @type {FlameNode} */
	const root = { name: 'all', ns: 0, parent: null, children: new Map() };
	const add = (/** @type {string[]} */ frames, /** @type {number} */ ns) => {
		let node = root;

		root.ns += ns;
		for (const name of ns ? frames : []) {
			const child = node.children.get(name) ?? { name, ns: 0, parent: node, children: new Map() };

			node.children.set(name, child);
			child.ns += ns;
			node = child;
		}
	};

	for (const [stack, ns] of flame.chains)
		add(data.stacks[stack].map(name => data.names[name]), ns);
	add(['[smaller chains]'], flame.rest_ns);
	add(['[hand-off]'], flame.handoff_ns);
	return root;
}

/** @param {?FlameNode} node @returns {FlameNode[]} heaviest first */
function childrenOf(node) {
	return [...node?.children.values() ?? []].sort((a, b) => b.ns - a.ns);
}

/** A function has one colour throughout the page.
 * @param {FlameNode} node @returns {string} */
function frameClass(node) {
	let hash = 0;

	for (const letter of node.name)
		hash = (hash * 31 + letter.charCodeAt(0)) % 1000003;
	return !node.parent || node.name.startsWith('[') ? 'frame' : `frame hue${hash % FLAME_HUES}`;
}

class FlameView {
	/** @param {Flame} flame */
	constructor(flame) {
		this.tree = flameTree(flame);
		this.zoomed = this.tree;
		this.chosen = this.tree;
		/** @type {Map<FlameNode, HTMLElement>} */
		this.frames = new Map();
		this.graph = element('div', { class: 'flame', tabindex: 0, role: 'application',
			'aria-label': `${flame.title}: arrow keys move, Enter zooms in, Escape zooms out` });
		this.readout = element('p', { class: 'readout', 'aria-live': 'polite' });
		this.root = element('figure', {},
			element('figcaption', {}, flame.title, element('span', { class: 'hint' },
				flame.title === 'Blame' ? 'where the lock was held meanwhile' : 'where threads waited')),
			this.graph, this.readout);
		onKeys(this.graph, {
			ArrowUp: () => this.choose(this.chosen.parent),
			ArrowDown: () => this.choose(childrenOf(this.chosen)[0]),
			ArrowLeft: () => this.step(-1),
			ArrowRight: () => this.step(1),
			Enter: () => this.zoom(this.chosen),
			Escape: () => this.zoom(this.tree),
		});
		this.zoom(this.tree);
	}

	/** @param {FlameNode} node @returns {string} */
	describe(node) {
		return `${timeText(node.ns)}, ${shareText(1e6 * node.ns / this.tree.ns)}: ${node.name}`;
	}

	/** @param {FlameNode} node @param {number} depth @param {number} left @param {number} width
	 * @returns {void} */
	drawFrame(node, depth, left, width) {
		const frame = element('div', { class: frameClass(node) },
			width >= NARROWEST_LABEL && element('bdi', { dir: 'ltr' }, node.name));

		while (this.graph.children.length <= depth)
			this.graph.append(element('div'));
		frame.addEventListener('click', () => this.zoom(node));
		frame.addEventListener('pointerenter', () => this.choose(node));
		this.graph.children[depth].append(place(frame, left, width));
		this.frames.set(node, frame);
	}

	/** @param {FlameNode} node @param {number} depth @param {number} left @returns {void} */
	drawBelow(node, depth, left) {
		for (const child of childrenOf(node)) {
			const width = child.ns / this.zoomed.ns;

			if (width < NARROWEST_FRAME)
				break;
			this.drawFrame(child, depth, left, width);
			this.drawBelow(child, depth + 1, left);
			left += width;
		}
	}

	/** @param {FlameNode} node @returns {void} */
	zoom(node) {
		const path = [node];

		while (path[0].parent)
			path.unshift(path[0].parent);
		this.zoomed = node;
		this.frames.clear();
		this.graph.replaceChildren();
		path.forEach((above, depth) => this.drawFrame(above, depth, 0, 1));
		this.drawBelow(node, path.length, 0);
		this.choose(node);
	}

	/** @param {?FlameNode} [node] @returns {void} */
	choose(node) {
		if (!node)
			return;
		this.frames.get(this.chosen)?.classList.remove('chosen');
		this.frames.get(node)?.classList.add('chosen');
		this.chosen = node;
		this.readout.textContent = this.describe(node);
	}

	/** @param {number} by @returns {void} */
	step(by) {
		const siblings = childrenOf(this.chosen.parent);

		this.choose(siblings[siblings.indexOf(this.chosen) + by]);
	}
}
