// At most one deadline a series, however often it is set: a binary heap that knows each one's place.

export class Timers {
  /** @type {number[]} Steady microseconds, the earliest first. */
  #times = [];
  /** @type {number[]} */
  #series = [];
  /** @type {number[]} By series; -1 where no timer is set. */
  #places = [];

  /** @returns {number | undefined} */
  get firstTime() {
    return this.#times[0];
  }

  get firstSeries() {
    return this.#series[0];
  }

  /** @param {number} series */
  deadline(series) {
    const place = this.#places[series];
    return place >= 0 ? this.#times[place] : undefined;
  }

  /**
   * @param {number} series
   * @param {number} time
   */
  set(series, time) {
    while (this.#places.length <= series) this.#places.push(-1);
    const place = this.#places[series];
    this.#settle(place >= 0 ? place : this.#times.length, series, time);
  }

  /**
   * Says whether the timer was set.
   * @param {number} series
   */
  cancel(series) {
    const place = this.#places[series];
    if (!(place >= 0)) return false;
    this.#places[series] = -1;
    const [last, time] = [this.#series.pop() ?? 0, this.#times.pop() ?? 0];
    if (last !== series) this.#settle(place, last, time);
    return true;
  }

  /** The series and their deadlines. */
  list() {
    return [this.#series, this.#times];
  }

  /**
   * Puts a timer in the place that is free, or as far above or below it as the order needs.
   * @param {number} place
   * @param {number} series
   * @param {number} time
   */
  #settle(place, series, time) {
    const times = this.#times;
    const all = this.#series;
    const places = this.#places;
    for (;;) {
      let next = (place - 1) >> 1;
      if (place === 0 || times[next] <= time) {
        next = 2 * place + 1;
        if (next + 1 < times.length && times[next + 1] < times[next]) next++;
        if (next >= times.length || times[next] >= time) break;
      }
      times[place] = times[next];
      places[(all[place] = all[next])] = place;
      place = next;
    }
    times[place] = time;
    places[(all[place] = series)] = place;
  }
}
