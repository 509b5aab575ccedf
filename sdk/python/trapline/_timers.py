"""At most one deadline a series, however often it is set."""


class Timers:
    """A binary heap that knows the place of each series."""

    def __init__(self) -> None:
        self.times: list[int] = []
        """Steady microseconds, the earliest first."""
        self.series: list[int] = []
        self._places: list[int] = []
        """By series; -1 where no timer is set."""

    def is_due(self, series: int, time: int) -> bool:
        place = self._place(series)
        return place >= 0 and self.times[place] <= time

    def set(self, series: int, time: int) -> None:
        place = self._place(series)
        if place < 0:
            place = len(self.times)
            self._places += [-1] * (series + 1 - len(self._places))
            self.times.append(time)
            self.series.append(series)
        self._settle(place, series, time)

    def cancel(self, series: int) -> bool:
        """Says whether the timer was set."""
        place = self._place(series)
        if place < 0:
            return False
        self._places[series] = -1
        last, time = self.series.pop(), self.times.pop()
        if last != series:
            self._settle(place, last, time)
        return True

    def _place(self, series: int) -> int:
        return self._places[series] if series < len(self._places) else -1

    def _settle(self, place: int, series: int, time: int) -> None:
        """Puts a timer in the place that is free, or as far above or below as the order needs."""
        times, owners, places, size = self.times, self.series, self._places, len(self.times)
        while True:
            other = (place - 1) // 2
            if place == 0 or times[other] <= time:
                other = 2 * place + 1
                if other + 1 < size and times[other + 1] < times[other]:
                    other += 1
                if other >= size or times[other] >= time:
                    break
            times[place], owners[place] = times[other], owners[other]
            places[owners[place]] = place
            place = other
        times[place], owners[place] = time, series
        places[series] = place
