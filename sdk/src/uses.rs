//! The uses of a filter that one instance serves; see `shares-instance` in `wit/filter.wit`.

use crate::Filter;
use crate::runner::{Run, Runner};

pub struct Uses {
    by_number: Vec<Option<Box<dyn Run>>>,
    selected: usize,
}

impl Uses {
    pub const fn new() -> Self {
        Self { by_number: Vec::new(), selected: 0 }
    }

    #[inline]
    pub fn selected(&mut self) -> Option<&mut (dyn Run + 'static)> {
        self.by_number.get_mut(self.selected)?.as_deref_mut()
    }

    /// Takes the parameters of its only use or, if the filter shares, a command.
    pub fn configure<F: Filter>(&mut self, json: &str) -> Result<(), String> {
        let command = json.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let Some(command) = command.filter(|_| F::SHARES_INSTANCE) else {
            return self.make::<F>(0, json);
        };
        let (number, params) = command
            .split_once(',')
            .map_or((command, None), |(number, params)| (number, Some(params.trim())));
        let number = number
            .trim()
            .parse::<u8>()
            .map_err(|_| format!("{number:?} is not the number of a use"))?
            .into();
        match params {
            None => {
                self.selected = number;
                self.selected().map(drop).ok_or_else(|| format!("there is no use {number}"))
            }
            Some("null") => {
                drop(self.by_number.get_mut(number).map(Option::take));
                Ok(())
            }
            Some(params) => self.make::<F>(number, params),
        }
    }

    fn make<F: Filter>(&mut self, number: usize, params: &str) -> Result<(), String> {
        let runner = Box::new(Runner::<F>::new(params)?);
        if self.by_number.len() <= number {
            self.by_number.resize_with(number + 1, || None);
        }
        self.by_number[number] = Some(runner);
        self.selected = number;
        Ok(())
    }
}
