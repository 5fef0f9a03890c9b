function churn(sum) {
  for (let i = 0; i < 1e6; i++) sum = (sum * 31) ^ i;
  return sum;
}

function plantedCaller() {
  let sum = 0;
  for (let round = 0; round < 100; round++) sum = churn(sum);
  return sum;
}

console.log(plantedCaller());
