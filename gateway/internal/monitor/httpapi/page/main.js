// Keeps the page up to date with the gateway's JSON routes.
import {html, update} from './dom.js';
import {feedSection} from './feed.js';
import {instant} from './format.js';
import {prose, quiet} from './parts.js';
import {headline, summary, toneOf} from './summary.js';

const statusInterval = 2000;
const forecastInterval = 30000;
const timeout = 12000;
const urgency = {bad: 0, warn: 1, good: 2};
const marks = {bad: '✖', warn: '▲', good: '✔'};

let shownAt;
let forecast;
// Each feed's tone, in the order of the page. That order is set once, since moving a section would lose the reader's place.
const tones = new Map();

// Refusal is an answer of the gateway that is no report.
class Refusal extends Error {
  constructor({status, statusText}) {
    super(`${status} ${statusText}`);
    this.status = status;
  }
}

// fetch refuses an address with a login in it, which the page's own may have.
const pageAddress = location.origin + location.pathname;

async function get(route) {
  const response = await fetch(new URL(route, pageAddress), {headers: {'X-Requested-With': 'fetch'}, signal: AbortSignal.timeout(timeout)});
  if (!response.ok) throw new Refusal(response);
  return response.json();
}

function show(report) {
  for (const feed of report.feeds.toSorted((a, b) => urgency[toneOf(a)] - urgency[toneOf(b)])) {
    const worse = urgency[toneOf(feed)] < urgency[tones.get(feed.feed)];
    if (worse) openFeed(`feed-${feed.feed}`);
    tones.set(feed.feed, toneOf(feed));
  }
  const feeds = [...tones.keys()].flatMap((name) => report.feeds.filter((feed) => feed.feed === name));
  const withheld = report.withheld && quiet(prose(
    'Payloads, and reasons and errors that may quote them, are withheld. Set `BUCKETGATE_HTTP_TOKEN`, or run `bucketgate status`, to see them.'));
  update(document.getElementById('report'), [summary(report), html('.withheld', withheld), ...feeds.map((feed) => feedSection(feed, report, forecast))]);
  const {tone, text} = headline(report);
  document.title = `${marks[tone]} ${text} · Bucketgate`;
  document.getElementById('pulse').textContent = instant(report.at);
  shownAt = report.at;
}

const openFeed = (id) => document.getElementById(id)?.setAttribute('open', '');

// explain gives a title and a text for why there is no current report.
function explain(failure, report) {
  if (report) return ['No report', `This page cannot show the gateway's report (${failure.message}). Reload it.`];
  if (failure.status === 401) return ['Sign in again', ['The gateway wants another token. ', html('a', {href: pageAddress}, 'Sign in again'), '.']];
  if (failure instanceof Refusal) return ['No report', `The gateway, or a proxy before it, answers ${failure.message}.`];
  return ['No answer', `The gateway does not answer (${failure.message}). Check that it runs; messages wait in their queues meanwhile.`];
}

// Old values must never pass for new ones. Without a title, the report is current.
function showStale(title, text) {
  const banner = document.getElementById('offline');
  document.body.classList.toggle('stale', Boolean(title));
  banner.hidden = !title;
  if (!title) return;
  document.title = `${marks.bad} ${title} · Bucketgate`;
  update(banner, [html('p', text, shownAt && ` Below is the report of ${instant(shownAt)}.`)]);
}

async function refreshStatus() {
  let report;
  try {
    report = await get('api/status');
    show(report);
    showStale(null);
  } catch (failure) {
    showStale(...explain(failure, report));
  }
}

async function refreshForecast() {
  forecast = await get('api/forecast').catch(() => null); // the status says what is wrong
}

// A tab out of sight goes on, as slowly as the browser likes, so that its title stays true.
async function repeat(refresh, interval) {
  await refresh();
  setTimeout(repeat, interval, refresh, interval);
}

document.addEventListener('visibilitychange', () => document.hidden || refreshStatus());
document.addEventListener('click', ({target}) => {
  if (target.matches('.troubled a')) openFeed(target.hash.slice(1));
});
repeat(refreshForecast, forecastInterval);
repeat(refreshStatus, statusInterval);
