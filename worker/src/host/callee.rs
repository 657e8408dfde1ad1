//! How one procedure is called: its name in its own language, and the conversions that its
//! prototype and its language make to arguments and results.

use std::borrow::Cow;

use dmf_core::unit::Prototype;
use dmf_core::{Language, Value};

use super::values::Encoding;
use crate::conform::{conform, described};
use crate::language::{self, LanguageSupport};

pub struct Callee<'a> {
    support: &'static dyn LanguageSupport,
    language: Language,
    /// What the program calls the procedure.
    pub name: &'a str,
    prototype: Option<Prototype>,
}

impl<'a> Callee<'a> {
    pub fn new(language: Language, name: &'a str, prototypes: &[Prototype]) -> Self {
        let prototype = prototypes.iter().find(|prototype| prototype.name == name).cloned();
        Self { support: language::support(language), language, name, prototype }
    }

    /// The name by which the host finds the procedure.
    pub fn target(&self) -> &str {
        match &self.prototype {
            Some(prototype) => self.support.target(prototype),
            None => self.name.rsplit_once(':').map_or(self.name, |(_file, function)| function),
        }
    }

    /// The encoding in which the host takes values.
    pub fn encoding(&self) -> Encoding {
        if self.language == Language::Python { Encoding::Native } else { Encoding::Plain }
    }

    /// Checks the number of arguments, and that a method or field is asked of an object.
    pub fn check(&self, given: &[Value]) -> Result<(), String> {
        self.check_receiver(given)?;
        match self.prototype.as_ref().map(|prototype| prototype.parameters.len()) {
            Some(count) if count != given.len() => Err(format!(
                "{} has {count} parameters, but the call has {}",
                self.name,
                given.len()
            )),
            _ => Ok(()),
        }
    }

    /// Converts one argument for the host, or says why it does not fit. The call must have passed
    /// [`Self::check`].
    pub fn argument<'v>(&self, index: usize, value: &'v Value) -> Result<Cow<'v, Value>, String> {
        let message = |why| format!("argument {} of {} {why}", index + 1, self.name);
        let value = if self.encoding() == Encoding::Plain { value.view() } else { value };
        let Some(prototype) = &self.prototype else {
            return self.support.argument(index, value, None).map_err(message);
        };
        let value = conform(value, prototype.parameters[index])
            .map_err(|mismatch| message(format!("is {mismatch}")))?;
        let adapted = self.support.argument(index, &value, Some(prototype)).map_err(message)?;
        Ok(Cow::Owned(adapted.into_owned()))
    }

    /// Converts the value that the host returned to the value of the call.
    pub fn result(&self, answer: Value) -> Value {
        let value = self.support.result(answer, self.prototype.as_ref());
        let Some(prototype) = &self.prototype else { return value };
        conform(&value, prototype.result)
            .unwrap_or_else(|mismatch| Value::error(format!("{} returned {mismatch}", self.name)))
    }

    fn check_receiver(&self, given: &[Value]) -> Result<(), String> {
        let is_member = self.name.starts_with('.') && !self.name.contains(':');
        match given.first().filter(|_| is_member) {
            None | Some(Value::Object(_) | Value::Native(_)) => Ok(()),
            Some(Value::Array(items))
                if items.layout().is_some() && self.language == Language::Python =>
            {
                Ok(())
            }
            Some(other) => {
                let hint = match other {
                    Value::Null => {
                        "; a method that returns nothing gives null, so have it return its object"
                    }
                    _ => "",
                };
                Err(format!("{} needs an object, but got {}{hint}", self.name, described(other)))
            }
        }
    }
}
