// SPDX-License-Identifier: GPL-2.0
// The threads' waits and holds around the longest wait.

const TICKS_WANTED = 6;

/** @param {Span} span @returns {string} */
function spanClass(span) {
	const flags = span[4];

	return `span ${flags & SPAN_HOLD ? 'hold' : 'wait'}${flags & SPAN_SAME_LOCK ? '' : ' other'}`;
}

/** @param {Timeline} timeline @param {Span} span @returns {string} */
function describeSpan(timeline, [lane, , , duration, flags, lock, site, waker]) {
	const task = data.names[timeline.lanes[lane]];
	const verb = flags & SPAN_HOLD ? 'held' : 'waited for';

	return `${task} ${verb} ${data.names[lock]}${flags & SPAN_READ ? ' as a reader' : ''}` +
		` for ${flags & SPAN_OPEN ? 'at least ' : ''}${timeText(duration)}, in ${data.names[site]}` +
		(flags & SPAN_FAILED ? ', and gave up' : '') +
		(flags & SPAN_OPEN ? ', and still did at the stop' : '') +
		(waker === undefined ? '' : `; last released by ${data.names[timeline.lanes[waker]]}`);
}

/** Round times, counted from the start of the longest wait.
 * @param {Timeline} timeline @returns {HTMLElement} */
function timeAxis(timeline) {
	const zero = timeline.spans[0][1];
	const rough = timeline.length_ns / TICKS_WANTED;
	const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
	const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
	const axis = element('div', { class: 'axis' });

	for (let ns = -Math.floor(zero / step) * step; zero + ns <= timeline.length_ns; ns += step) {
		const label = element('span', {}, `${ns < 0 ? '−' : ''}${timeText(Math.abs(ns))}`);

		axis.append(place(element('div', {}, label), (zero + ns) / timeline.length_ns, 0));
	}
	return axis;
}

/** @param {Timeline} timeline @returns {string} */
function timelineRemarks(timeline) {
	return [
		`The wait began ${timeText(timeline.from_ns + timeline.spans[0][1])} into the run.`,
		timeline.sees_holds ? '' : 'Not every hold of this lock is seen; a dot marks a release.',
		timeline.shortest_ns ? `Waits and holds under ${timeText(timeline.shortest_ns)} are left out.` : '',
		timeline.left_out ? `There was no room for ${countText(timeline.left_out)} more.` : '',
	].filter(Boolean).join(' ');
}

class TimelineView {
	/** @param {Timeline} timeline */
	constructor(timeline) {
		const [longest] = timeline.spans;
		const tracks = timeline.lanes.map(() => element('div', { class: 'track' }));
		const chart = element('div', { class: 'timeline', tabindex: 0, role: 'application',
			'aria-label': 'Timeline: arrow keys move between waits and holds, Home goes to the longest' },
			...tracks.flatMap((track, lane) => [nameElement(timeline.lanes[lane]), track]),
			element('span'), timeAxis(timeline));

		this.timeline = timeline;
		this.chosen = longest;
		/** Each lane's spans in order.
		 * @type {Span[][]} */
		this.lanes = timeline.lanes.map(() => []);
		/** @type {Map<Span, HTMLElement>} */
		this.boxes = new Map();
		this.readout = element('p', { class: 'readout', 'aria-live': 'polite' });
		for (const span of [...timeline.spans].sort((a, b) => a[1] - b[1] || b[2] - a[2]))
			this.draw(span, tracks);
		this.root = element('figure', {}, this.legend(), chart, this.readout,
			element('p', { class: 'foot' }, timelineRemarks(timeline)));
		onKeys(chart, {
			ArrowLeft: () => this.stepAlong(-1),
			ArrowRight: () => this.stepAlong(1),
			ArrowUp: () => this.stepAcross(-1),
			ArrowDown: () => this.stepAcross(1),
			Home: () => this.choose(longest),
		});
		this.choose(longest);
	}

	/** @returns {HTMLElement} */
	legend() {
		const key = (/** @type {string} */ style, /** @type {Child[]} */ ...words) =>
			element('li', {}, element('i', { class: style }), ...words);

		return element('ul', { class: 'legend' },
			key('wait', 'waiting for ', nameElement(this.timeline.spans[0][5])), key('hold', 'holding it'),
			key('wait other', 'waiting for another lock'), key('hold other', 'holding another'));
	}

	/** @param {Span} span @param {HTMLElement[]} tracks @returns {void} */
	draw(span, tracks) {
		const [lane, start, end, , , , , waker, woken] = span;
		const whole = this.timeline.length_ns;
		const box = place(element('div', { class: spanClass(span) }), start / whole, (end - start) / whole);

		box.addEventListener('pointerenter', () => this.choose(span));
		tracks[lane].append(box);
		this.lanes[lane].push(span);
		this.boxes.set(span, box);
		if (waker !== undefined && woken !== undefined && !this.timeline.sees_holds)
			tracks[waker].append(place(element('div', { class: 'release' }), woken / whole, 0));
	}

	/** @param {Span} [span] @returns {void} */
	choose(span) {
		if (!span)
			return;
		this.boxes.get(this.chosen)?.classList.remove('chosen');
		this.boxes.get(span)?.classList.add('chosen');
		this.chosen = span;
		this.readout.textContent = describeSpan(this.timeline, span);
	}

	/** @param {number} by @returns {void} */
	stepAlong(by) {
		const spans = this.lanes[this.chosen[0]];

		this.choose(spans[spans.indexOf(this.chosen) + by]);
	}

	/** To the span of the next lane that is nearest in time.
	 * @param {number} by @returns {void} */
	stepAcross(by) {
		const middle = (this.chosen[1] + this.chosen[2]) / 2;
		const distance = (/** @type {Span} */ span) => Math.max(span[1] - middle, middle - span[2], 0);
		let lane = this.chosen[0] + by;

		while (this.lanes[lane]?.length === 0)
			lane += by;
		this.choose(this.lanes[lane]?.reduce((best, span) => distance(span) < distance(best) ? span : best));
	}
}
