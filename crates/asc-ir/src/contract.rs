//! What a launch must satisfy, as scalar expressions of the parameters.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::chip::MAX_BLOCKS;
use crate::{Inst, Kernel, Name, Op, Operand, Role, Scalar, Site, Trap, Value};

/// The most elements in a tensor, and the greatest dimension. The compiler relies on it to rule out overflow.
pub const MAX_TENSOR_ELEMENTS: u64 = 1 << 40;

/// A `require!` condition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Requirement {
    /// Must be true.
    pub condition: Operand,
    /// The condition as written, or the author's message.
    pub text: Name,
    /// Where it is written.
    pub site: Site,
}

/// The scalar arguments of one declared launch, in parameter order.
pub type Sample = Vec<Scalar>;

/// The expressions that the host evaluates before a launch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contract {
    /// Pure operations that compute shapes, conditions and the block count, each after its operands.
    pub steps: Vec<Inst>,
    /// The conditions, in order.
    pub requirements: Vec<Requirement>,
    /// How many blocks to launch; one for each core if unset.
    pub blocks: Option<Operand>,
}

/// What a contract comes to for given arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// How many blocks run.
    pub blocks: u32,
    /// Each parameter's shape; empty for a scalar.
    pub shapes: Vec<Vec<usize>>,
}

/// Why a launch is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContractError {
    /// A `require!` is false.
    #[error("it requires `{text}`")]
    Unmet {
        /// The condition.
        text: Name,
        /// Where it is written.
        site: Site,
    },
    /// An expression divides badly.
    #[error("its launch contract cannot be evaluated: {0}")]
    Trap(#[from] Trap),
    /// A tensor is beyond [`MAX_TENSOR_ELEMENTS`].
    #[error("`{0}` would have more than 2^40 elements, or a dimension that has wrapped below zero")]
    TooLarge(Name),
    /// The block count is beyond the hardware's limit.
    #[error("it asks for {0} blocks, but a launch has at most {MAX_BLOCKS}")]
    TooManyBlocks(u64),
}

struct Evaluation(FxHashMap<Value, Result<Scalar, Trap>>);

impl Evaluation {
    fn get(&self, operand: Operand) -> Result<Scalar, Trap> {
        match operand {
            Operand::Const(scalar) => Ok(scalar),
            Operand::Value(value) => self.0[&value],
        }
    }
}

impl Kernel {
    /// The parameters that are numbers.
    pub fn scalar_params(&self) -> impl Iterator<Item = &crate::Param> {
        self.params.iter().filter(|param| param.role == Role::Scalar)
    }

    /// Scalar arguments as `name = value, …`.
    pub fn describe_arguments(&self, scalars: &[Scalar]) -> String {
        let pairs = self.scalar_params().zip(scalars).map(|(param, value)| format!("{} = {value}", param.name));
        pairs.collect::<Vec<_>>().join(", ")
    }

    /// Evaluates the contract for these scalar arguments, given in parameter order, on a chip of `cores` cores.
    pub fn plan_launch(&self, scalars: &[Scalar], cores: u32) -> Result<Launch, ContractError> {
        let contract = &self.contract;
        let cores = u64::from(cores);
        let mut results = self.evaluate_contract(scalars, cores, cores);
        let blocks = contract.blocks.map_or(Ok(cores), |blocks| results.get(blocks).map(Scalar::bits));
        if let Some(blocks) = blocks.ok().filter(|&blocks| blocks != cores) {
            results = self.evaluate_contract(scalars, cores, blocks);
        }
        // Conditions come first: one of them may be what rules out a division by zero.
        for requirement in &contract.requirements {
            if results.get(requirement.condition)?.bits() == 0 {
                return Err(ContractError::Unmet { text: requirement.text.clone(), site: requirement.site });
            }
        }
        let blocks = blocks?;
        if blocks > MAX_BLOCKS {
            return Err(ContractError::TooManyBlocks(blocks));
        }
        let shapes = self.params.iter().map(|param| {
            let dims = param.shape.iter().map(|&dim| Ok(results.get(dim)?.bits() as usize));
            let dims = dims.collect::<Result<Vec<_>, Trap>>()?;
            let bound = dims.iter().fold(1u64, |product, &dim| product.saturating_mul(dim.max(1) as u64));
            if bound > MAX_TENSOR_ELEMENTS { Err(ContractError::TooLarge(param.name.clone())) } else { Ok(dims) }
        });
        Ok(Launch { blocks: blocks as u32, shapes: shapes.collect::<Result<_, _>>()? })
    }

    fn evaluate_contract(&self, scalars: &[Scalar], cores: u64, blocks: u64) -> Evaluation {
        let arguments = self.scalar_params().zip(scalars).map(|(param, &scalar)| (param.value, Ok(scalar)));
        let mut results = Evaluation(arguments.collect());
        for step in &self.contract.steps {
            let dtype = self.values[step.results[0]].ty.dtype();
            let arg = |index: usize| results.get(step.args[index]);
            let result = match step.op {
                Op::Scalar(op) => arg(0).and_then(|first| op.evaluate(&[first, arg(op.arity() - 1)?], dtype)),
                Op::Select => arg(0).and_then(|condition| arg(if condition.bits() != 0 { 1 } else { 2 })),
                Op::BlockCount => Ok(Scalar::from_bits(dtype, blocks)),
                Op::CoreCount => Ok(Scalar::from_bits(dtype, cores)),
                _ => unreachable!("the builder admits nothing else to a contract"),
            };
            results.0.insert(step.results[0], result);
        }
        results
    }
}
